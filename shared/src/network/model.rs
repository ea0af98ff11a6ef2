//! A network's numbers on the host, and how they start.

use super::architecture::Architecture;
use super::structure::Structure;
use crate::Result;
use crate::random::{Purpose, Stream};

/// A network's weights and running statistics, apart from any device.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) architecture: Architecture,
    pub(crate) weights: Vec<f32>,
    pub(crate) means: Vec<f32>,
    pub(crate) variances: Vec<f32>,
    /// The training steps behind the statistics: PyTorch's `num_batches_tracked`.
    pub(crate) batches_tracked: u64,
}

impl Model {
    /// An untrained network, drawn from the distributions that torchvision uses.
    pub fn initial(architecture: Architecture, seed: u64) -> Self {
        let graph = architecture.graph();
        let mut weights = Vec::with_capacity(graph.parameter_count());
        for ((index, slot), init) in (0..).zip(&graph.parameters).zip(&graph.inits) {
            let stream = Stream::new(seed, Purpose::InitialWeights, index);
            weights.extend(init.draw(stream, slot.range.len()));
        }
        Self {
            architecture,
            weights,
            means: vec![0.0; graph.norm_channels()],
            variances: vec![1.0; graph.norm_channels()],
            batches_tracked: 0,
        }
    }

    /// Which network this is.
    pub fn architecture(&self) -> Architecture {
        self.architecture
    }

    /// The same numbers, in [a network with](Architecture::with) the choices that `stated` makes.
    pub fn with(self, stated: Structure) -> Result<Self> {
        Ok(Self { architecture: self.architecture.with(stated)?, ..self })
    }

    /// Whether it has running statistics.
    pub fn has_batch_norm(&self) -> bool {
        !self.means.is_empty()
    }

    /// All parameters, as [`Architecture::layout`] places them.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The weights and running statistics that lie a `share` of the way to those of `end`.
    pub(crate) fn towards(&self, end: &Self, share: f64) -> Self {
        let blend = |start: &[f32], end: &[f32]| -> Vec<f32> {
            let value = |(&a, &b)| ((1.0 - share) * f64::from(a) + share * f64::from(b)) as f32;
            start.iter().zip(end).map(value).collect()
        };
        Self {
            weights: blend(&self.weights, &end.weights),
            means: blend(&self.means, &end.means),
            variances: blend(&self.variances, &end.variances),
            ..*self
        }
    }

    /// The same network, with each weight moved by `distance` times its part of `direction`.
    pub fn moved(mut self, distance: f32, direction: &[f32]) -> Self {
        self.weights
            .iter_mut()
            .zip(direction)
            .for_each(|(weight, part)| *weight += distance * part);
        self
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn initial_weights_have_torchvisions_spread() {
        let architecture = Architecture::new("resnet8".parse().unwrap(), 32, 100).unwrap();
        let model = Model::initial(architecture, 0);
        let tensors = model.to_state_dict();
        let rms = |name: &str| {
            let values = &tensors[name].values;
            (values.iter().map(|v| v * v).sum::<f32>() / values.len() as f32).sqrt()
        };
        // He's normal by fan-out (64 channels in, 128 out), and uniform within 1/√fan-in.
        let he = (2.0f32 / (128.0 * 9.0)).sqrt();
        assert_relative_eq!(rms("layer3.0.conv1.weight"), he, max_relative = 0.02);
        assert_relative_eq!(rms("fc.weight"), (3.0f32 * 128.0).sqrt().recip(), max_relative = 0.02);
        assert_eq!([rms("bn1.weight"), rms("bn1.bias")], [1.0, 0.0]);
        assert_eq!([rms("bn1.running_var"), rms("bn1.running_mean")], [1.0, 0.0]);
        assert_ne!(model, Model::initial(architecture, 1));
    }
}
