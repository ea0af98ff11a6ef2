//! A split that lives on the device, where batches are cut from it.

use std::ops::Range;

use burn::tensor::{Device, Int, Tensor};
use flatlab_kernels::gather::{self, Pixels};
use flatlab_kernels::image::{Pick, SIDE};
use flatlab_kernels::transfer::upload;

use super::images::Images;
use super::normalisation::Normalisation;

/// The images in a pass that trains nothing. It depends on their `side` alone, so that a run's own
/// evaluation and a later one round alike, and falls as they grow, to keep memory in bounds.
pub fn evaluation_batch(side: usize) -> usize {
    (128 * SIDE.pow(2) / side.pow(2)).clamp(8, 128)
}

/// Images on a device, still one byte per value. Clones share the pixels.
#[derive(Clone, Debug)]
pub struct DeviceImages {
    inputs: Inputs,
    labels: Vec<u32>,
    classes: usize,
    side: usize,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is only one for each split")]
enum Inputs {
    Bytes {
        pixels: Pixels,
        table: Tensor<1>,
    },
    /// Points in the plane, each as an image of one pixel and two channels.
    Points(Tensor<4>),
}

impl DeviceImages {
    /// Moves `images` to `device`, to be normalised as batches are drawn.
    pub fn new(images: Images, normalisation: &Normalisation, device: &Device) -> Self {
        let inputs = Inputs::Bytes {
            pixels: Pixels::new(images.pixels(), images.stored_side(), device),
            table: upload(&normalisation.table(), device),
        };
        Self {
            inputs,
            labels: images.labels().to_vec(),
            classes: images.classes(),
            side: images.side(),
        }
    }

    /// Labelled points in the plane, for an MLP.
    pub fn of_points(
        points: impl IntoIterator<Item = ([f32; 2], u32)>,
        classes: usize,
        device: &Device,
    ) -> Self {
        let (places, labels): (Vec<[f32; 2]>, Vec<u32>) = points.into_iter().unzip();
        let places = upload(places.as_flattened(), device).reshape([places.len(), 1, 1, 2]);
        Self { inputs: Inputs::Points(places), labels, classes, side: 1 }
    }

    /// The same images, with one of `labels` for each.
    pub fn relabelled(&self, labels: Vec<u32>) -> Self {
        Self { labels, ..self.clone() }
    }

    /// Each image's class.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// How many classes the data set has.
    pub fn classes(&self) -> usize {
        self.classes
    }

    /// The pixels along a side of an image in a batch.
    pub fn side(&self) -> usize {
        self.side
    }

    /// The [`evaluation_batch`] at their size.
    pub(crate) fn evaluation_batch(&self) -> usize {
        evaluation_batch(self.side)
    }

    /// Where the images are.
    pub fn device(&self) -> Device {
        match &self.inputs {
            Inputs::Bytes { table, .. } => table.device(),
            Inputs::Points(places) => places.device(),
        }
    }

    /// Sends one pass's `picks` to the device, so that no step has to.
    pub(crate) fn queue(&self, picks: &[Pick]) -> Tensor<2, Int> {
        gather::pack_picks(picks, &self.device())
    }

    /// The normalised images for a stretch of the queue, as batch × height × width × channels.
    pub(crate) fn batch(&self, queue: &Tensor<2, Int>, range: Range<usize>) -> Tensor<4> {
        let picks = queue.clone().slice_dim(0, range);
        match &self.inputs {
            Inputs::Bytes { pixels, table } => {
                gather::scaled(pixels.images(&picks, table), self.side)
            }
            Inputs::Points(places) => {
                places.clone().select(0, picks.narrow(1, 0, 1).squeeze_dim(1))
            }
        }
    }
}
