//! A layer's passes over plain slices: the convolution, with batch norm hooked into its lines.

use std::borrow::Cow;

use half::f16;
use pulp::Arch;

use super::blank::by_pieces;
use super::convolution::{Convolution, ToInput};
use super::norm::{Gate, Norm};
use super::sums::Sums;
use crate::layer::Layer;

pub(super) struct Pass<'a> {
    arch: Arch,
    layer: Layer,
    input: Cow<'a, [f32]>,
    kernel: Cow<'a, [f32]>,
    weights: &'a [f32],
}

fn round_to_half(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = f16::from_f32(*value).to_f32());
}

impl<'a> Pass<'a> {
    pub(super) fn new(arch: Arch, layer: Layer, input: &'a [f32], weights: &'a [f32]) -> Self {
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
        let finish = |start: usize, line: &mut [f32], _: &mut Sums| {
            norm.apply(line, shortcut.map(|it| &it[start..]), self.layer.rectify);
        };
        self.convolution().forward(&finish).0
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
        by_pieces(convolved.len(), 8 * norm.run_length(), |start, piece| {
            piece.copy_from_slice(&convolved[start..][..piece.len()]);
            norm.apply(piece, shortcut.map(|it| &it[start..]), self.layer.rectify);
        })
    }

    /// Writes the layer's parts of the flat `gradient`, and returns the input's.
    pub(super) fn backward(
        &self,
        norm: &Norm,
        convolved: &[f32],
        (slope, gate): (&mut [f32], Gate),
        to_input: ToInput,
        gradient: &mut [f32],
    ) -> Vec<f32> {
        let layer = &self.layer;
        let through_norm = norm.gradient(convolved, slope, gate, layer.own_moments);
        gradient[layer.channels_from(layer.weight)].copy_from_slice(&through_norm.of_weights());
        gradient[layer.channels_from(layer.bias)].copy_from_slice(&through_norm.of_biases());
        let slope = |start: usize, line: &mut [f32]| {
            through_norm.of_input(start, line);
            if layer.half {
                round_to_half(line);
            }
        };
        self.convolution().backward(&slope, to_input, &mut gradient[layer.kernel_range()])
    }
}
