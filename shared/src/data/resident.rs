//! A split that lives on the device, where batches are cut from it.

use std::ops::Range;

use burn::tensor::{Device, Int, Tensor};
use flatlab_kernels::gather;
use flatlab_kernels::image::Pick;
use flatlab_kernels::transfer::upload;

use super::images::Images;
use super::normalisation::Normalisation;

/// Images on a device, still one byte per value. Clones share the pixels.
#[derive(Clone, Debug)]
pub struct DeviceImages {
    inputs: Inputs,
    labels: Vec<u32>,
    classes: usize,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "there is only one for each split")]
enum Inputs {
    Bytes {
        pixels: Tensor<1, Int>,
        table: Tensor<1>,
    },
    /// Points in the plane, each as an image of one pixel and two channels.
    Points(Tensor<4>),
}

impl DeviceImages {
    /// Moves `images` to `device`, to be normalised as batches are drawn.
    pub fn new(images: Images, normalisation: &Normalisation, device: &Device) -> Self {
        let inputs = Inputs::Bytes {
            pixels: gather::pack_pixels(images.pixels(), device),
            table: upload(&normalisation.table(), device),
        };
        Self { inputs, labels: images.labels().to_vec(), classes: images.classes() }
    }

    /// Labelled points in the plane, for an MLP.
    pub fn of_points(
        points: impl IntoIterator<Item = ([f32; 2], u32)>,
        classes: usize,
        device: &Device,
    ) -> Self {
        let (places, labels): (Vec<[f32; 2]>, Vec<u32>) = points.into_iter().unzip();
        let places = upload(places.as_flattened(), device).reshape([places.len(), 1, 1, 2]);
        Self { inputs: Inputs::Points(places), labels, classes }
    }

    /// Each image's class.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// How many classes the data set has.
    pub fn classes(&self) -> usize {
        self.classes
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
        match self.inputs.clone() {
            Inputs::Bytes { pixels, table } => gather::images(pixels, picks, table),
            Inputs::Points(places) => places.select(0, picks.narrow(1, 0, 1).squeeze_dim(1)),
        }
    }
}
