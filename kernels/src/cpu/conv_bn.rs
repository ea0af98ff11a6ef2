//! A layer's passes over plain slices: the convolution, with batch norm hooked into its lines.

use std::borrow::Cow;

use half::f16;
use pulp::Arch;

use super::convolution::{Convolution, GradInput};
use super::norm::{Norm, ReluMask};
use super::sums::Sums;
use super::uninit::by_chunks;
use crate::layer::{ConvBn, Stages};
use crate::simd::vectorised;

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

/// Adds the first of the `terms` to the `values`.
fn add(values: &mut [f32], terms: &[f32]) {
    vectorised(
        #[inline(always)]
        || values.iter_mut().zip(terms).for_each(|(value, term)| *value += term),
    );
}

impl<'a> SliceConvBn<'a> {
    pub(super) fn new(arch: Arch, layer: ConvBn, input: &'a [f32], weights: &'a [f32]) -> Self {
        let [mut input, mut kernel] = [input, &weights[layer.kernel_range()]].map(Cow::Borrowed);
        if layer.half && layer.stages.convolves() {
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

    /// The output of a layer that has no batch norm.
    pub(super) fn convolve_and_add(&self, shortcut: Option<&[f32]>) -> Vec<f32> {
        let layer = &self.layer;
        let biases = (layer.stages == Stages::ConvBias)
            .then(|| &self.weights[layer.channels_from(layer.bias)]);
        let epilogue = |start: usize, line: &mut [f32], _: &mut Sums| {
            if let Some(biases) = biases {
                line.chunks_mut(biases.len()).for_each(|pixel| add(pixel, biases));
            }
            shortcut.into_iter().for_each(|shortcut| add(line, &shortcut[start..]));
        };
        self.convolution().forward(&epilogue).0
    }

    /// The convolution, and the sums of its moments.
    pub(super) fn convolve_and_sum(&self) -> (Vec<f32>, Vec<Sums>) {
        self.convolution().forward(&|_, line, sums| sums.add_moments(line))
    }

    /// Writes the means and unbiased variances that those `sums` give among the network's.
    pub(super) fn measure(&self, sums: Vec<Sums>, [means, variances]: [&mut [f32]; 2]) {
        let count = self.pixels() as f64;
        for (channel, [sum, squares]) in (self.layer.channel..).zip(Sums::total(sums)) {
            means[channel] = (sum / count) as f32;
            // `abs` undoes a rounding below zero and, unlike `max`, lets NaN through.
            variances[channel] = ((squares - sum * sum / count).abs() / (count - 1.0)) as f32;
        }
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
        match grad_input {
            _ if layer.stages.convolves() => {
                let grad_convolved =
                    |start, line: &mut [f32]| norm_backward.grad_input(start, line);
                self.convolve_backward(grad_convolved, grad_input, gradient)
            }
            GradInput::Skip => Vec::new(),
            GradInput::Compute(accumulated) => {
                by_chunks(convolved.len(), 8 * norm.run_length(), |start, piece| {
                    norm_backward.grad_input(start, piece);
                    accumulated.into_iter().for_each(|terms| add(piece, &terms[start..]));
                })
            }
        }
    }

    /// The same, for a layer that has no batch norm.
    pub(super) fn backward_without_norm(
        &self,
        grad_output: &[f32],
        grad_input: GradInput,
        gradient: &mut [f32],
    ) -> Vec<f32> {
        let layer = &self.layer;
        if layer.stages == Stages::ConvBias {
            let sums = Sums::total(Sums::of_map(grad_output, layer.geometry.outputs));
            let biases = gradient[layer.channels_from(layer.bias)].iter_mut();
            biases.zip(sums).for_each(|(bias, [sum, _])| *bias = sum as f32);
        }
        let copy = |start: usize, line: &mut [f32]| {
            line.copy_from_slice(&grad_output[start..][..line.len()]);
        };
        self.convolve_backward(copy, grad_input, gradient)
    }

    /// `grad_convolved` writes each line of the convolution's gradient.
    fn convolve_backward(
        &self,
        grad_convolved: impl Fn(usize, &mut [f32]) + Sync,
        grad_input: GradInput,
        gradient: &mut [f32],
    ) -> Vec<f32> {
        let rounded = |start: usize, line: &mut [f32]| {
            grad_convolved(start, line);
            if self.layer.half {
                round_to_half(line);
            }
        };
        self.convolution().backward(&rounded, grad_input, &mut gradient[self.layer.kernel_range()])
    }
}
