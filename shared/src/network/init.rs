//! The distributions from which parameters start.

use rand::RngExt;

use crate::random::Stream;

/// How a parameter's values are drawn.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Init {
    /// All have this value.
    Constant(f32),
    /// Normal around 0, with this standard deviation.
    Normal(f32),
    /// Uniform within this distance of 0.
    Uniform(f32),
}

impl Init {
    /// He's normal by fan-out, which torchvision gives its convolutions.
    pub fn kaiming_normal(fan_out: usize) -> Self {
        Self::Normal((2.0 / fan_out as f32).sqrt())
    }

    /// PyTorch's default for both the weight and the bias of a linear layer.
    pub fn fan_in_uniform(fan_in: usize) -> Self {
        Self::Uniform((fan_in as f32).sqrt().recip())
    }

    /// Glorot's uniform, which PyTorch gives attention and torchvision a transformer's MLPs.
    pub fn xavier_uniform(fan_in: usize, fan_out: usize) -> Self {
        Self::Uniform((6.0 / (fan_in + fan_out) as f32).sqrt())
    }

    pub(super) fn draw(self, stream: Stream, count: usize) -> Vec<f32> {
        match self {
            Self::Constant(value) => vec![value; count],
            Self::Normal(std) => stream.normals(count).into_iter().map(|draw| draw * std).collect(),
            Self::Uniform(bound) => {
                let mut rng = stream.rng();
                (0..count).map(|_| rng.random_range(-bound..bound)).collect()
            }
        }
    }
}
