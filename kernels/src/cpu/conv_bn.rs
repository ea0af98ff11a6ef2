//! A layer's passes over plain slices: the convolution, with batch norm hooked into its lines.

use std::borrow::Cow;

use half::f16;
use pulp::Arch;

use super::convolution::{Convolution, GradInput};
use super::norm::{Norm, ReluMask};
use super::sums::Sums;
use super::uninit::by_chunks;
use crate::layer::ConvBn;

pub(super) struct SliceConvBn<'a> {
    arch: Arch,
    layer: ConvBn,
    input: Cow<'a, [f32]>,
    kernel: Cow<'a, [f32]>,
    weights: &'a [f32],
}

fn round_to_half(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = f16::from_f32(*value).to_f32());
}

impl<'a> SliceConvBn<'a> {
    pub(super) fn new(arch: Arch, layer: ConvBn, input: &'a [f32], weights: &'a [f32]) -> Self {
        let [mut input, mut kernel] = [input, &weights[layer.kernel_range()]].map(Cow::Borrowed);
        if layer.half {
            round_to_half(input.to_mut());
            round_to_half(kernel.to_mut());
        }
        Self { arch, layer, input, kernel, weights }
    }

    fn convolution(&self) -> Convolution<'_> {
        let Self { arch, layer, input, kernel, .. } = self;
        Convolution { arch: *arch, geometry: layer.geometry, input, kernel }
    }

    fn pixels(&self) -> usize {
        self.input.len() / self.layer.geometry.input_length() * self.layer.geometry.output_pixels()
    }

    /// `statistics` are the whole network's means and variances.
    pub(super) fn norm(&self, statistics: [&[f32]; 2]) -> Norm {
        let layer = &self.layer;
        let [weights, biases] =
            [layer.weight, layer.bias].map(|at| &self.weights[layer.channels_from(at)]);
        let [means, variances] = statistics.map(|all| &all[layer.channels_from(layer.channel)]);
        Norm::new([weights, biases, means, variances], layer.variance_factor(self.pixels()))
    }

    /// The layer's output in one pass, with nothing kept for a gradient.
    pub(super) fn infer(&self, norm: &Norm, shortcut: Option<&[f32]>) -> Vec<f32> {
        let epilogue = |start: usize, line: &mut [f32], _: &mut Sums| {
            norm.apply(line, shortcut.map(|it| &it[start..]), self.layer.relu);
        };
        self.convolution().forward(&epilogue).0
    }

    pub(super) fn convolve(&self) -> Vec<f32> {
        self.convolution().forward(&|_, _, _| ()).0
    }

    /// The same, and writes the result's means and unbiased variances among the network's.
    pub(super) fn convolve_and_measure(&self, [means, variances]: [&mut [f32]; 2]) -> Vec<f32> {
        let (convolved, sums) = self.convolution().forward(&|_, line, sums| sums.add_moments(line));
        let count = self.pixels() as f64;
        for (channel, [sum, squares]) in (self.layer.channel..).zip(Sums::total(sums)) {
            means[channel] = (sum / count) as f32;
            // `abs` undoes a rounding below zero and, unlike `max`, lets NaN through.
            variances[channel] = ((squares - sum * sum / count).abs() / (count - 1.0)) as f32;
        }
        convolved
    }

    pub(super) fn normalise(
        &self,
        norm: &Norm,
        convolved: &[f32],
        shortcut: Option<&[f32]>,
    ) -> Vec<f32> {
        by_chunks(convolved.len(), 8 * norm.run_length(), |start, piece| {
            piece.copy_from_slice(&convolved[start..][..piece.len()]);
            norm.apply(piece, shortcut.map(|it| &it[start..]), self.layer.relu);
        })
    }

    /// Writes the layer's parts of the flat `gradient`, and returns the input's.
    pub(super) fn backward(
        &self,
        norm: &Norm,
        convolved: &[f32],
        (grad_output, mask): (&mut [f32], ReluMask),
        grad_input: GradInput,
        gradient: &mut [f32],
    ) -> Vec<f32> {
        let layer = &self.layer;
        let norm_backward = norm.backward(convolved, grad_output, mask, layer.training);
        gradient[layer.channels_from(layer.weight)].copy_from_slice(&norm_backward.grad_weights());
        gradient[layer.channels_from(layer.bias)].copy_from_slice(&norm_backward.grad_biases());
        let grad_output = |start: usize, line: &mut [f32]| {
            norm_backward.grad_input(start, line);
            if layer.half {
                round_to_half(line);
            }
        };
        self.convolution().backward(&grad_output, grad_input, &mut gradient[layer.kernel_range()])
    }
}
