//! How far batch norm's running statistics are from those that a forward pass gives on some images.
//!
//! The pass is in training mode, as it was when the statistics were gathered. Each layer then undoes
//! the shift and scale of the one before, so a fault in the normalisation shows at the first layer
//! alone, and later layers speak of the structure and the image size.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use flatlab_kernels::layer::NORM_EPSILON;
use flatlab_kernels::transfer::{download, upload};

use super::architecture::Architecture;
use super::graph::Op;
use super::masks::Masking;
use super::model::Model;
use super::statistics::{NORM_MOMENTUM, Norm};
use crate::Result;
use crate::data::{DeviceImages, order};
use crate::recipe::{Precision, Recipe};
use crate::statistics::median;

/// Statistics say nothing while their initial 0 and 1 make up more than this, which is for 20 steps.
const MOST_INITIAL_SHARE: f64 = 0.125;
/// Smaller batches would understate the variances.
const BATCH_SIZE: usize = 32;
/// The convolution outputs of a batch, past which it shrinks.
const BATCH_ACTIVATIONS: usize = 1 << 29;

/// One batch norm's misfit.
#[derive(Clone, Debug)]
pub struct LayerMisfit {
    /// Its name in the state dict.
    pub name: String,
    /// The median over its channels of |mean − stored mean| / stored SD + ½ |ln(variance / stored variance)|.
    pub misfit: f64,
}

/// A model's running statistics, ready to be held against forward passes.
pub struct StoredStatistics {
    weights: Tensor<1>,
    /// Each channel's mean and variance, less what is left of their initial values.
    channels: Vec<[f64; 2]>,
    steps: Option<u64>,
}

impl StoredStatistics {
    /// `None` if `model` has none, or they have hardly left their initial values.
    pub fn of(model: &Model, device: &Device) -> Option<Self> {
        let share = libm::pow(1.0 - NORM_MOMENTUM, model.batches_tracked as f64);
        // A variance below that share shows that the count is not the statistics' own.
        let is_counted = model.variances.iter().all(|&it| f64::from(it) >= 0.99 * share);
        let share = if is_counted { share } else { 0.0 };
        let channel = |(&mean, &variance): (&f32, &f32)| {
            [f64::from(mean), (f64::from(variance) - share).max(0.0)].map(|it| it / (1.0 - share))
        };
        (!model.means.is_empty() && share <= MOST_INITIAL_SHARE).then(|| Self {
            weights: upload(&model.weights, device),
            channels: model.means.iter().zip(&model.variances).map(channel).collect(),
            steps: is_counted.then_some(model.batches_tracked),
        })
    }

    /// The training steps behind them, if that is known.
    pub fn steps(&self) -> Option<u64> {
        self.steps
    }

    /// The misfits of the first `depth` batch norms that `images` meet in `architecture`, which must
    /// have the model's tensors. If `augmented`, the images are cropped and mirrored as for training.
    pub async fn misfits(
        &self,
        architecture: Architecture,
        images: &DeviceImages,
        augmented: bool,
        depth: usize,
    ) -> Result<Vec<LayerMisfit>> {
        let mut graph = architecture.graph_at(images.side());
        let norms = graph.nodes.iter().enumerate().filter_map(|(index, node)| match &node.op {
            Op::ConvBn(layer) if layer.stages.normalises() => {
                Some((index, layer.channels_from(layer.channel)))
            }
            _ => None,
        });
        let norms: Vec<(usize, Range<usize>)> = norms.take(depth.max(1)).collect();
        graph.nodes.truncate(norms.last().map_or(0, |(index, _)| index + 1));

        let count = images.labels().len();
        let recipe = Recipe { augment: augmented, shuffle: false, ..Recipe::default() };
        let queue = images.queue(&order::epoch_picks(&recipe, 0, count));
        let batch_size = (BATCH_ACTIVATIONS / graph.activations.max(1)).clamp(2, BATCH_SIZE);
        let mut found = vec![[0.0; 2]; self.channels.len()];
        for rows in order::batches(count, batch_size) {
            let (batch, mut seen) = (images.batch(&queue, rows.clone()), None);
            let norm = Norm::Batch(&mut seen);
            graph.forward(&self.weights, norm, Masking::Free, Precision::F32, batch);
            let seen = seen.expect("the network has a batch norm");
            for (part, values) in [seen.means, seen.variances].into_iter().enumerate() {
                for (sums, value) in found.iter_mut().zip(download(values).await?) {
                    sums[part] += f64::from(value) * rows.len() as f64 / count as f64;
                }
            }
        }
        let layer = |(_, channels): (usize, Range<usize>)| {
            let slot = graph.norms.iter().find(|slot| slot.range == channels);
            let each = channels.map(|channel| misfit(found[channel], self.channels[channel]));
            let name = slot.expect("each batch norm has a slot").name.clone();
            LayerMisfit { name, misfit: median(each.collect()) }
        };
        Ok(norms.into_iter().map(layer).collect())
    }
}

/// Between one channel's mean and variance as `found` and as `stored`. An overflow is infinitely far.
fn misfit(found: [f64; 2], stored: [f64; 2]) -> f64 {
    let [variance, stored_variance] = [found[1], stored[1]].map(|it| it + NORM_EPSILON);
    let misfit = (found[0] - stored[0]).abs() / stored_variance.sqrt()
        + 0.5 * libm::log(variance / stored_variance).abs();
    if misfit.is_nan() { f64::INFINITY } else { misfit }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use flatlab_kernels::image::IMAGE_BYTES;
    use flatlab_kernels::test_device::device;

    use super::*;
    use crate::data::{Images, Normalisation};

    /// Its three filters copy the red channel, and their statistics are `stored`.
    fn copying(stored: [[f64; 2]; 3], steps: u64) -> Model {
        let architecture = Architecture::new("resnet8".parse().unwrap(), 3, 2).unwrap();
        let mut model = Model::initial(architecture, 0);
        model.weights[..81].fill(0.0);
        for (filter, [mean, variance]) in stored.into_iter().enumerate() {
            model.weights[27 * filter + 4] = 1.0;
            (model.means[filter], model.variances[filter]) = (mean as f32, variance as f32);
        }
        Model { batches_tracked: steps, ..model }
    }

    /// On a black and a white image, whose inputs have mean 1 and variance 1.
    fn first_misfit(model: &Model) -> Option<f64> {
        let pixels = [[0; IMAGE_BYTES], [255; IMAGE_BYTES]].concat();
        let images = Images::new(pixels, vec![0, 1], 2).unwrap();
        let doubled = Normalisation { mean: [0.0; 3], std: [0.5; 3] };
        let images = DeviceImages::new(images, &doubled, &device());
        let stored = StoredStatistics::of(model, &device())?;
        let found = pollster::block_on(stored.misfits(model.architecture, &images, false, 1));
        let [LayerMisfit { name, misfit }] = &found.unwrap()[..] else { panic!("one layer") };
        assert_eq!(name, "bn1");
        Some(*misfit)
    }

    #[test]
    fn a_layers_misfit_is_the_median_of_its_closed_forms() {
        // The channels are off by 0, by |1 − 2| / 2 + ½ ln 4, and by 8.
        let model = copying([[1.0, 1.0], [2.0, 4.0], [9.0, 1.0]], 1000);
        assert_abs_diff_eq!(first_misfit(&model).unwrap(), 0.5 + 2f64.ln(), epsilon = 1e-3);
    }

    #[test]
    fn what_is_left_of_the_initial_statistics_does_not_count() {
        let after = |steps: u64| copying([[1.0 - 0.9f64.powi(steps as i32), 1.0]; 3], steps);
        assert_abs_diff_eq!(first_misfit(&after(20)).unwrap(), 0.0, epsilon = 1e-3);
        assert_eq!([0, 19].map(|steps| first_misfit(&after(steps))), [None; 2]);
        // Trained statistics that have lost their count still speak.
        assert!(first_misfit(&copying([[1.0, 0.25]; 3], 0)).is_some());
    }
}
