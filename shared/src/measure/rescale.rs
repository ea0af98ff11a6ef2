//! Changes of the weights that leave the function as it is (the FSFP paper's Eq. 1).

use rand::RngExt;

use super::vector::scale;
use crate::Result;
use crate::network::Model;
use crate::random::{Purpose, Stream};
use crate::require;

/// In each pair of layers that the network names, a channel of the first grows by a factor, and the
/// second's weights on it shrink by that. The ReLU between them lets the factor through, so the two
/// cancel. A ResNet's pairs are each block's `bn1` and `conv2`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rescaling {
    /// One factor α for all channels.
    PerLayer(f64),
    /// A factor αᵘ for each channel, with u uniform between −1 and 1.
    PerNeuron(f64),
}

impl Rescaling {
    /// Refuses a factor that is not positive, or that f32 could not undo.
    pub fn check(self) -> Result<()> {
        let (Self::PerLayer(alpha) | Self::PerNeuron(alpha)) = self;
        require!((1e-6..=1e6).contains(&alpha), "alpha must be from 1e-6 to 1e6, not {alpha}");
        Ok(())
    }

    /// A rescaled copy of `model`.
    pub fn apply(self, model: &Model, seed: u64) -> Result<Model> {
        self.check()?;
        let mut model = model.clone();
        let mut rng = Stream::new(seed, Purpose::Rescaling, 0).rng();
        let pairs = model.architecture.graph().rescalable;
        require!(
            !pairs.is_empty(),
            "a {} cannot be rescaled: only a ReLU lets a factor through",
            model.architecture
        );
        for (first, kernel) in pairs {
            let mut factor = || match self {
                Self::PerLayer(alpha) => alpha,
                Self::PerNeuron(alpha) => libm::pow(alpha, rng.random_range(-1.0..1.0)),
            };
            let factors: Vec<f64> = (0..kernel.shape[1]).map(|_| factor()).collect();
            for part in first.map(|it| it.range) {
                let values = model.weights[part.clone()].chunks_mut(part.len() / factors.len());
                values.zip(&factors).for_each(|(value, &factor)| scale(value, factor));
            }
            let taps =
                model.weights[kernel.range.clone()].chunks_mut(kernel.shape[2..].iter().product());
            taps.zip(factors.iter().cycle()).for_each(|(taps, factor)| scale(taps, factor.recip()));
        }
        Ok(model)
    }
}
