//! Each step's batch, cut from the training images on their device.

use std::ops::Range;

use burn::tensor::{Int, Tensor, TensorData};
use flatlab_kernels::transfer::upload;

use super::augmentation::{corner, cut_out, mix_up};
use crate::data::{DeviceImages, order};
use crate::recipe::Recipe;
use crate::step::batch::Batch;

pub(super) struct Feed {
    images: DeviceImages,
    /// After label noise.
    labels: Vec<u32>,
    batches: Vec<Range<usize>>,
    queue: Option<Queue>,
}

/// One epoch's examples in their order, sent to the device at once so that no step has to.
struct Queue {
    epoch: usize,
    picks: Tensor<2, Int>,
    labels: Tensor<2, Int>,
    /// Of cutout's squares.
    corners: Option<Tensor<2>>,
    /// Where the example that is left out would stand.
    gap: Option<usize>,
}

impl Feed {
    pub(super) fn new(recipe: &Recipe, images: DeviceImages) -> Self {
        let labels = order::noisy_labels(recipe, images.labels(), images.classes());
        Self {
            batches: order::batches(labels.len(), recipe.batch_size),
            labels,
            images,
            queue: None,
        }
    }

    pub(super) fn steps_per_epoch(&self) -> u64 {
        self.batches.len() as u64
    }

    /// That of a `step`, counted from 0 through the whole run.
    pub(super) fn batch(&mut self, recipe: &Recipe, step: u64) -> Batch {
        let [epoch, batch] =
            [step / self.steps_per_epoch(), step % self.steps_per_epoch()].map(|it| it as usize);
        let kept = self.queue.take().filter(|queue| queue.epoch == epoch);
        let queue = kept.unwrap_or_else(|| self.queue_of(recipe, epoch));
        let rows = order::around(&self.batches[batch], queue.gap);
        let mut images = self.images.batch(&queue.picks, rows.clone());
        if let Some(corners) = queue.corners.clone() {
            images = cut_out(images, corners.slice_dim(0, rows.clone()), recipe.cutout);
        }
        let batch =
            Batch { images, labels: queue.labels.clone().slice_dim(0, rows), partners: None };
        self.queue = Some(queue);
        if recipe.mixup > 0.0 { mix_up(batch, recipe, step) } else { batch }
    }

    fn queue_of(&self, recipe: &Recipe, epoch: usize) -> Queue {
        let mut picks = order::epoch_picks(recipe, epoch, self.labels.len());
        let (gap, device) = (order::leave_out(&mut picks, recipe.leave_out), self.images.device());
        let labels = picks.iter().map(|pick| self.labels[pick.index] as i32).collect();
        let corners = (recipe.cutout > 0).then(|| {
            let all =
                picks.iter().flat_map(|pick| corner(recipe, epoch, pick.index, self.images.side()));
            upload(&Vec::from_iter(all), &device).reshape([picks.len(), 2])
        });
        let labels = Tensor::from_data(TensorData::new(labels, [picks.len(), 1]), &device);
        Queue { epoch, picks: self.images.queue(&picks), labels, corners, gap }
    }
}
