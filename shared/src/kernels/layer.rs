//! What the kernels are told of a convolution and the batch norm after it.

use std::ops::Range;

pub(crate) const NORM_EPSILON: f64 = 1e-5;

/// A square convolution of one image, padded by half the kernel's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Geometry {
    /// The input's.
    pub(crate) height: usize,
    pub(crate) width: usize,
    /// Channels.
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    /// The kernel's side, which is odd.
    pub(crate) size: usize,
    pub(crate) stride: usize,
}

impl Geometry {
    pub(super) fn output_height(&self) -> usize {
        self.height.div_ceil(self.stride)
    }

    pub(super) fn output_width(&self) -> usize {
        self.width.div_ceil(self.stride)
    }

    pub(super) fn output_pixels(&self) -> usize {
        self.output_height() * self.output_width()
    }

    pub(super) fn output_shape(&self, batch: usize) -> [usize; 4] {
        [batch, self.output_height(), self.output_width(), self.outputs]
    }

    /// The values in one input image.
    pub(super) fn input_length(&self) -> usize {
        self.height * self.width * self.inputs
    }

    /// The weights that join one input channel to one output channel.
    pub(super) fn taps(&self) -> usize {
        self.size * self.size
    }

    pub(super) fn kernel_length(&self) -> usize {
        self.outputs * self.inputs * self.taps()
    }
}

/// Convolution, batch norm, a sum with the shortcut if there is one, then ReLU if asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layer {
    pub(crate) geometry: Geometry,
    /// Where the kernel, in PyTorch's layout, and the norm's parameters start in the flat weights.
    pub(crate) kernel: usize,
    pub(crate) weight: usize,
    pub(crate) bias: usize,
    /// Where its channels start in the flat statistics.
    pub(crate) channel: usize,
    /// Whether it normalises by the batch's own moments, or by constants.
    pub(crate) own_moments: bool,
    pub(crate) rectify: bool,
    /// Whether the factors of the convolution and its gradients are rounded to f16. Sums are f32.
    pub(crate) half: bool,
}

impl Layer {
    pub(super) fn kernel_range(&self) -> Range<usize> {
        self.kernel..self.kernel + self.geometry.kernel_length()
    }

    /// One place for each output channel, from `start` on.
    pub(super) fn channels_from(&self, start: usize) -> Range<usize> {
        start..start + self.geometry.outputs
    }

    /// What turns a stored variance, which is unbiased, into the one that normalises a batch of
    /// that many `pixels`. `Trainer::new` refuses the batches that would come to one pixel.
    pub(super) fn variance_factor(&self, pixels: usize) -> f64 {
        if self.own_moments { 1.0 - 1.0 / pixels as f64 } else { 1.0 }
    }
}
