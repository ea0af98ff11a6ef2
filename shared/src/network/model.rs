//! A network's numbers on the host, and how they start.

use rand::RngExt;

use super::architecture::{Architecture, VGG16};
use super::blueprint::{Blueprint, Role};
use crate::random::{Purpose, Stream};

/// A network's weights and running statistics, apart from any device.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub architecture: Architecture,
    pub weights: Vec<f32>,
    pub(crate) means: Vec<f32>,
    pub(crate) variances: Vec<f32>,
    /// The training steps behind the statistics: PyTorch's `num_batches_tracked`.
    pub(crate) batches_tracked: u64,
}

impl Model {
    /// An untrained network, drawn from the distributions that torchvision uses.
    pub fn initial(architecture: Architecture, seed: u64) -> Self {
        let blueprint = Blueprint::of(&architecture);
        let mut weights = Vec::with_capacity(blueprint.parameter_count());
        for (index, (slot, role)) in blueprint.parameters.iter().zip(&blueprint.roles).enumerate() {
            let stream = Stream::new(seed, Purpose::InitialWeights, index as u64);
            let count = slot.range.len();
            match role {
                Role::Kernel => {
                    let fan_out = count / slot.shape[1];
                    let std = (2.0 / fan_out as f32).sqrt();
                    weights.extend(stream.normals(count).iter().map(|draw| draw * std));
                }
                Role::NormWeight => weights.resize(slot.range.end, 1.0),
                Role::NormBias => weights.resize(slot.range.end, 0.0),
                Role::LinearWeight if architecture.family == VGG16 => {
                    weights.extend(stream.normals(count).iter().map(|draw| draw * 0.01));
                }
                Role::LinearBias if architecture.family == VGG16 => {
                    weights.resize(slot.range.end, 0.0)
                }
                Role::LinearWeight | Role::LinearBias => {
                    // A bias follows its weight.
                    let weight = index - usize::from(*role == Role::LinearBias);
                    let features = blueprint.parameters[weight].shape[1];
                    let (bound, mut rng) = ((features as f32).sqrt().recip(), stream.rng());
                    weights.extend((0..count).map(|_| rng.random_range(-bound..bound)));
                }
            }
        }
        Self {
            architecture,
            weights,
            means: vec![0.0; blueprint.norm_channels()],
            variances: vec![1.0; blueprint.norm_channels()],
            batches_tracked: 0,
        }
    }

    /// Which network this is.
    pub fn architecture(&self) -> Architecture {
        self.architecture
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
