//! A split that lives on the device, where batches are cut from it.

use std::ops::Range;

use burn::tensor::{Device, Int, Tensor};

use super::order::Pick;
use super::{Images, Normalisation};
use crate::kernels::gather;
use crate::transfer::upload;

/// Images on a device, still one byte per value. Clones share the pixels.
#[derive(Clone, Debug)]
pub struct DeviceImages {
    pixels: Tensor<1, Int>,
    table: Tensor<1>,
    labels: Vec<u32>,
    classes: usize,
}

impl DeviceImages {
    /// Moves `images` to `device`, to be normalised as batches are drawn.
    pub fn new(images: Images, normalisation: &Normalisation, device: &Device) -> Self {
        Self {
            pixels: gather::pack_pixels(images.pixels(), device),
            table: upload(&normalisation.table(), device),
            labels: images.labels().to_vec(),
            classes: images.classes(),
        }
    }

    /// Each image's class.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    pub(crate) fn classes(&self) -> usize {
        self.classes
    }

    pub(crate) fn device(&self) -> Device {
        self.table.device()
    }

    /// Sends one pass's `picks` to the device, so that no step has to.
    pub(crate) fn queue(&self, picks: &[Pick]) -> Tensor<2, Int> {
        gather::pack_picks(picks, &self.device())
    }

    /// The normalised images for a stretch of the queue, as batch × height × width × channels.
    pub(crate) fn batch(&self, queue: &Tensor<2, Int>, range: Range<usize>) -> Tensor<4> {
        let picks = queue.clone().slice_dim(0, range);
        gather::images(self.pixels.clone(), picks, self.table.clone())
    }
}
