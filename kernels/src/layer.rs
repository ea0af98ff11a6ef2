//! What the kernels are told of a convolution and the batch norm after it.

use std::ops::Range;

/// The permutation from batch × height × width × channels to burn's own order.
pub const TO_CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
/// Its inverse.
pub const TO_CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];
/// What batch norm adds to a variance.
pub const NORM_EPSILON: f64 = 1e-5;

/// A square convolution of one image, padded by half the kernel's size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// The input's.
    pub height: usize,
    pub width: usize,
    /// Channels.
    pub inputs: usize,
    pub outputs: usize,
    /// The kernel's side, which is odd.
    pub size: usize,
    pub stride: usize,
}

impl Geometry {
    pub(crate) fn output_height(&self) -> usize {
        self.height.div_ceil(self.stride)
    }

    pub(crate) fn output_width(&self) -> usize {
        self.width.div_ceil(self.stride)
    }

    pub(crate) fn output_pixels(&self) -> usize {
        self.output_height() * self.output_width()
    }

    pub(crate) fn output_shape(&self, batch: usize) -> [usize; 4] {
        [batch, self.output_height(), self.output_width(), self.outputs]
    }

    /// The values in one input image.
    pub(crate) fn input_length(&self) -> usize {
        self.height * self.width * self.inputs
    }

    /// The weights that join one input channel to one output channel.
    pub(crate) fn taps(&self) -> usize {
        self.size * self.size
    }

    pub(crate) fn kernel_length(&self) -> usize {
        self.outputs * self.inputs * self.taps()
    }
}

/// Convolution, batch norm, a sum with the shortcut if there is one, then ReLU if asked for.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub geometry: Geometry,
    /// Where the kernel, in PyTorch's layout, and the norm's parameters start in the flat weights.
    pub kernel: usize,
    pub weight: usize,
    pub bias: usize,
    /// Where its channels start in the flat statistics.
    pub channel: usize,
    /// Whether it normalises by the batch's own moments, or by constants.
    pub own_moments: bool,
    pub rectify: bool,
    /// Whether the factors of the convolution and its gradients are rounded to f16. Sums are f32.
    pub half: bool,
}

impl Layer {
    pub(crate) fn kernel_range(&self) -> Range<usize> {
        self.kernel..self.kernel + self.geometry.kernel_length()
    }

    /// One place for each output channel, from `start` on.
    pub(crate) fn channels_from(&self, start: usize) -> Range<usize> {
        start..start + self.geometry.outputs
    }

    /// What turns a stored variance, which is unbiased, into the one that normalises a batch of
    /// that many `pixels`. `Trainer::new` refuses the batches that would come to one pixel.
    pub(crate) fn variance_factor(&self, pixels: usize) -> f64 {
        if self.own_moments { 1.0 - 1.0 / pixels as f64 } else { 1.0 }
    }
}
