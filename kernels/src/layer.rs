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
    /// The input's rows.
    pub height: usize,
    /// The input's columns.
    pub width: usize,
    /// The input's channels.
    pub inputs: usize,
    /// The output's channels.
    pub outputs: usize,
    /// The kernel's side, which is odd.
    pub size: usize,
    /// The step between windows, along both axes.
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

/// Which of its first two steps a [`ConvBn`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stages {
    /// Both.
    ConvNorm,
    /// The convolution alone. No ReLU may follow.
    Conv,
    /// The same, with a bias.
    ConvBias,
    /// The batch norm alone, as a pre-activation block has it.
    Norm,
}

impl Stages {
    /// Whether there is a convolution.
    pub fn convolves(self) -> bool {
        self != Self::Norm
    }

    /// Whether there is a batch norm.
    pub fn normalises(self) -> bool {
        matches!(self, Self::ConvNorm | Self::Norm)
    }
}

/// Convolution, batch norm, a sum with the shortcut if there is one, then ReLU if asked for.
#[derive(Clone, Copy, Debug)]
pub struct ConvBn {
    /// The steps that it takes. Places of tensors that these lack mean nothing.
    pub stages: Stages,
    /// The convolution's sizes. Without one, those of a 1 × 1 convolution that keeps the shape.
    pub geometry: Geometry,
    /// Where the kernel starts in the flat weights. It has PyTorch's layout.
    pub kernel: usize,
    /// Where the batch norm's weight starts there.
    pub weight: usize,
    /// Where its bias does, or else the convolution's.
    pub bias: usize,
    /// Where its channels start in the flat statistics.
    pub channel: usize,
    /// Whether it normalises by the batch's own moments, or by the running ones.
    pub training: bool,
    /// Whether it ends in a ReLU.
    pub relu: bool,
    /// Whether the factors of the convolution and its gradients are rounded to f16. Sums are f32.
    pub half: bool,
}

impl ConvBn {
    /// The kernel's place in the flat weights.
    pub fn kernel_range(&self) -> Range<usize> {
        let length = if self.stages.convolves() { self.geometry.kernel_length() } else { 0 };
        self.kernel..self.kernel + length
    }

    /// One place for each output channel, from `start` on.
    pub fn channels_from(&self, start: usize) -> Range<usize> {
        start..start + self.geometry.outputs
    }

    /// What turns a stored variance, which is unbiased, into the one that normalises a batch of
    /// that many `pixels`. `Trainer::new` refuses the batches that would come to one pixel.
    pub(crate) fn variance_factor(&self, pixels: usize) -> f64 {
        if self.training { 1.0 - 1.0 / pixels as f64 } else { 1.0 }
    }
}
