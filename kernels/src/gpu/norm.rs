//! The GPU twin of batch norm with the shortcut and ReLU.
//!
//! A sum over pixels takes two launches. In the first, a thread keeps to one channel and adds up
//! every so many pixels, so that neighbours read neighbouring values. In the second, a workgroup
//! adds up one channel's threads.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{THREADS, WORKGROUP_SIZE, buffer, empty, grid, output, part, strided_sum, workgroups};
use crate::layer::{ConvBn, NORM_EPSILON};
use crate::passes::Operands;

/// A thread adds up at least this many pixels.
const MIN_PIXELS: usize = 16;

/// Where a layer's channels lie in the flat buffers, and how to normalise them.
#[derive(CubeLaunch, CubeType)]
struct NormArgs {
    channels: usize,
    weight: usize,
    bias: usize,
    statistics: usize,
    variance_factor: f32,
    /// 1 over the number of pixels; or 0 for running moments, which do not depend on the input.
    inverse_count: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Norm<'a> {
    pub(super) layer: ConvBn,
    pub(super) operands: &'a Operands<CubeBackend>,
    pub(super) convolved: &'a CubeTensor,
}

impl Norm<'_> {
    fn pixels(&self) -> usize {
        self.convolved.shape().num_elements() / self.layer.geometry.outputs
    }

    /// A buffer of which a launch touches a value for each channel.
    fn own(&self, flat: &CubeTensor) -> BufferArg {
        part(flat, self.layer.geometry.outputs)
    }

    fn args(&self) -> NormArgsLaunch {
        let ConvBn { geometry, weight, bias, channel, training, .. } = self.layer;
        let factor = self.layer.variance_factor(self.pixels()) as f32;
        let inverse_count = if training { (self.pixels() as f32).recip() } else { 0.0 };
        NormArgsLaunch::new(geometry.outputs, weight, bias, channel, factor, inverse_count)
    }

    /// Room for two sums from each thread of a first launch, and its grid.
    fn partial_sums(&self) -> ([CubeTensor; 2], CubeCount, CubeDim) {
        let channels = self.layer.geometry.outputs;
        let threads = channels * self.pixels().div_ceil(MIN_PIXELS).min(THREADS.div_ceil(channels));
        let (count, dim) = grid(self.convolved, threads);
        ([(); 2].map(|()| empty(self.convolved, [threads])), count, dim)
    }

    /// Writes the batch's moments into the operands'.
    pub(super) fn measure(&self) {
        let (Self { operands, convolved, .. }, args) = (*self, self.args());
        let ([sums, squares], count, dim) = self.partial_sums();
        let [x, a, b] = [convolved, &sums, &squares].map(buffer);
        sum_moments::launch(&convolved.client, count, dim, x, a, b, args);
        let (count, dim) = workgroups(convolved, self.layer.geometry.outputs, WORKGROUP_SIZE);
        let [a, b] = [&sums, &squares].map(buffer);
        let [x, means, variances] =
            [convolved, &operands.means, &operands.variances].map(|it| self.own(it));
        finish_moments::launch(
            &convolved.client,
            count,
            dim,
            x,
            a,
            b,
            means,
            variances,
            self.args(),
        );
    }

    pub(super) fn apply(&self, shortcut: Option<&CubeTensor>) -> CubeTensor {
        let Operands { weights, means, variances, .. } = self.operands;
        let (result, count, dim) = output(self.convolved, self.convolved.shape());
        normalise::launch(
            &result.client,
            count,
            dim,
            buffer(self.convolved),
            self.own(weights),
            self.own(means),
            self.own(variances),
            buffer(shortcut.unwrap_or(self.convolved)),
            buffer(&result),
            self.args(),
            shortcut.is_some(),
            self.layer.relu,
        );
        result
    }

    /// Fills the norm's parts of the flat `gradient`. Returns the gradients before the norm and before ReLU.
    pub(super) fn backward(
        &self,
        relu_output: &CubeTensor,
        grad_output: CubeTensor,
        gradient: &CubeTensor,
    ) -> [CubeTensor; 2] {
        let Operands { weights, means, variances, .. } = self.operands;
        let (client, relu) = (&self.convolved.client, self.layer.relu);
        let ([sums, products], count, dim) = self.partial_sums();
        let masked = empty(&grad_output, grad_output.shape());
        sum_gradients::launch(
            client,
            count,
            dim,
            buffer(&grad_output),
            buffer(relu_output),
            buffer(self.convolved),
            self.own(means),
            buffer(&masked),
            buffer(&sums),
            buffer(&products),
            self.args(),
            relu,
        );
        let (count, dim) = workgroups(&grad_output, self.layer.geometry.outputs, WORKGROUP_SIZE);
        let [a, b, variance_buffer, target] =
            [buffer(&sums), buffer(&products), self.own(variances), self.own(gradient)];
        finish_gradients::launch(client, count, dim, a, b, variance_buffer, target, self.args());
        let (result, count, dim) = output(&grad_output, grad_output.shape());
        norm_backward::launch(
            client,
            count,
            dim,
            buffer(&masked),
            buffer(self.convolved),
            self.own(weights),
            self.own(means),
            self.own(variances),
            self.own(gradient),
            buffer(&result),
            self.args(),
        );
        [result, masked]
    }
}

/// 1 / √(variance + ε).
#[cube]
fn inverse_std(variances: &[f32], channel: usize, args: &NormArgs) -> f32 {
    let variance = variances[args.statistics + channel] * args.variance_factor;
    1.0f32 / (variance + comptime![NORM_EPSILON as f32]).sqrt()
}

/// Values are measured from the first pixel, so the squares stay small even if the mean is large.
#[cube(launch)]
fn sum_moments(input: &[f32], sums: &mut [f32], squares: &mut [f32], args: &NormArgs) {
    if ABSOLUTE_POS >= sums.len() {
        terminate!();
    }
    let centre = input[ABSOLUTE_POS % args.channels];
    let mut sum = 0.0f32;
    let mut square = 0.0f32;
    for at in range_stepped(ABSOLUTE_POS, input.len(), sums.len()) {
        let offset = input[at] - centre;
        sum += offset;
        square += offset * offset;
    }
    sums[ABSOLUTE_POS] = sum;
    squares[ABSOLUTE_POS] = square;
}

#[cube(launch)]
fn finish_moments(
    input: &[f32],
    sums: &[f32],
    squares: &[f32],
    means: &mut [f32],
    variances: &mut [f32],
    args: &NormArgs,
) {
    if CUBE_POS >= args.channels {
        terminate!();
    }
    let offset = strided_sum(sums, CUBE_POS, args.channels) * args.inverse_count;
    let square = strided_sum(squares, CUBE_POS, args.channels) * args.inverse_count;
    if UNIT_POS == 0 {
        means[args.statistics + CUBE_POS] = input[CUBE_POS] + offset;
        variances[args.statistics + CUBE_POS] =
            (square - offset * offset).abs() / args.variance_factor;
    }
}

#[cube(launch)]
fn normalise(
    input: &[f32],
    weights: &[f32],
    means: &[f32],
    variances: &[f32],
    shortcut: &[f32],
    result: &mut [f32],
    args: &NormArgs,
    #[comptime] adds: bool,
    #[comptime] relu: bool,
) {
    if ABSOLUTE_POS >= input.len() {
        terminate!();
    }
    let channel = ABSOLUTE_POS % args.channels;
    let scale = weights[args.weight + channel] * inverse_std(variances, channel, args);
    let offset = input[ABSOLUTE_POS] - means[args.statistics + channel];
    let mut value = offset * scale + weights[args.bias + channel];
    if adds {
        value += shortcut[ABSOLUTE_POS];
    }
    if relu {
        // Not `max`, which would hide a NaN.
        value = select(value < 0.0f32, 0.0f32, value);
    }
    result[ABSOLUTE_POS] = value;
}

#[cube(launch)]
fn sum_gradients(
    grad_output: &[f32],
    relu_output: &[f32],
    input: &[f32],
    means: &[f32],
    masked: &mut [f32],
    sums: &mut [f32],
    products: &mut [f32],
    args: &NormArgs,
    #[comptime] relu: bool,
) {
    if ABSOLUTE_POS >= sums.len() {
        terminate!();
    }
    let mean = means[args.statistics + ABSOLUTE_POS % args.channels];
    let mut sum = 0.0f32;
    let mut product = 0.0f32;
    for at in range_stepped(ABSOLUTE_POS, input.len(), sums.len()) {
        let mut grad = grad_output[at];
        if relu {
            grad = select(relu_output[at] > 0.0f32, grad, 0.0f32);
        }
        masked[at] = grad;
        sum += grad;
        product += grad * (input[at] - mean);
    }
    sums[ABSOLUTE_POS] = sum;
    products[ABSOLUTE_POS] = product;
}

#[cube(launch)]
fn finish_gradients(
    sums: &[f32],
    products: &[f32],
    variances: &[f32],
    gradient: &mut [f32],
    args: &NormArgs,
) {
    if CUBE_POS >= args.channels {
        terminate!();
    }
    let sum = strided_sum(sums, CUBE_POS, args.channels);
    let product = strided_sum(products, CUBE_POS, args.channels);
    if UNIT_POS == 0 {
        gradient[args.bias + CUBE_POS] += sum;
        gradient[args.weight + CUBE_POS] += product * inverse_std(variances, CUBE_POS, args);
    }
}

#[cube(launch)]
fn norm_backward(
    grad_output: &[f32],
    input: &[f32],
    weights: &[f32],
    means: &[f32],
    variances: &[f32],
    gradient: &[f32],
    result: &mut [f32],
    args: &NormArgs,
) {
    if ABSOLUTE_POS >= input.len() {
        terminate!();
    }
    let channel = ABSOLUTE_POS % args.channels;
    let inverse_std = inverse_std(variances, channel, args);
    let normalised = (input[ABSOLUTE_POS] - means[args.statistics + channel]) * inverse_std;
    let correction = gradient[args.bias + channel] + normalised * gradient[args.weight + channel];
    let grad = grad_output[ABSOLUTE_POS] - correction * args.inverse_count;
    result[ABSOLUTE_POS] = weights[args.weight + channel] * inverse_std * grad;
}
