//! The GPU twin of batch norm with the shortcut and ReLU.
//!
//! A sum over pixels takes two launches. In the first, a thread keeps to one channel and adds up
//! every so many pixels, so that neighbours read neighbouring values. In the second, a team adds up
//! one channel's threads.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{TEAM, THREADS, blank, buffer, grid, output, strided_sum, teams};
use crate::layer::{Layer, NORM_EPSILON};
use crate::passes::Operands;

/// A thread adds up at least this many pixels.
const MIN_SHARE: usize = 16;

/// Where a layer's channels lie in the flat buffers, and how to normalise them.
#[derive(CubeLaunch, CubeType)]
struct Place {
    channels: usize,
    weight: usize,
    bias: usize,
    statistics: usize,
    variance_factor: f32,
    /// 1 over the number of pixels; or 0 for constant moments, which no one input can move.
    influence: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Norm<'a> {
    pub(super) layer: Layer,
    pub(super) operands: &'a Operands<CubeBackend>,
    pub(super) convolved: &'a CubeTensor,
}

impl Norm<'_> {
    fn pixels(&self) -> usize {
        self.convolved.shape().num_elements() / self.layer.geometry.outputs
    }

    fn place(&self) -> PlaceLaunch {
        let Layer { geometry, weight, bias, channel, own_moments, .. } = self.layer;
        let factor = self.layer.variance_factor(self.pixels()) as f32;
        let influence = if own_moments { (self.pixels() as f32).recip() } else { 0.0 };
        PlaceLaunch::new(geometry.outputs, weight, bias, channel, factor, influence)
    }

    /// Room for two sums from each thread of a first launch, and its grid.
    fn partial_sums(&self) -> ([CubeTensor; 2], CubeCount, CubeDim) {
        let channels = self.layer.geometry.outputs;
        let threads = channels * self.pixels().div_ceil(MIN_SHARE).min(THREADS.div_ceil(channels));
        let (count, dim) = grid(self.convolved, threads);
        ([(); 2].map(|()| blank(self.convolved, [threads])), count, dim)
    }

    /// Writes the batch's moments into the operands'.
    pub(super) fn measure(&self) {
        let (Self { operands, convolved, .. }, place) = (*self, self.place());
        let ([sums, squares], count, dim) = self.partial_sums();
        let [x, a, b] = [convolved, &sums, &squares].map(buffer);
        sum_moments::launch(&convolved.client, count, dim, x, a, b, place);
        let (count, dim) = teams(convolved, self.layer.geometry.outputs, TEAM);
        let [x, a, b, means, variances] =
            [convolved, &sums, &squares, &operands.means, &operands.variances].map(buffer);
        finish_moments::launch(
            &convolved.client,
            count,
            dim,
            x,
            a,
            b,
            means,
            variances,
            self.place(),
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
            buffer(weights),
            buffer(means),
            buffer(variances),
            buffer(shortcut.unwrap_or(self.convolved)),
            buffer(&result),
            self.place(),
            shortcut.is_some(),
            self.layer.rectify,
        );
        result
    }

    /// Fills the norm's parts of the flat `gradient`. Returns the slopes before the norm and before ReLU.
    pub(super) fn backward(
        &self,
        rectified: &CubeTensor,
        slope: CubeTensor,
        gradient: &CubeTensor,
    ) -> [CubeTensor; 2] {
        let Operands { weights, means, variances, .. } = self.operands;
        let (client, rectify) = (&self.convolved.client, self.layer.rectify);
        let ([sums, products], count, dim) = self.partial_sums();
        let gated = blank(&slope, slope.shape());
        sum_slopes::launch(
            client,
            count,
            dim,
            buffer(&slope),
            buffer(rectified),
            buffer(self.convolved),
            buffer(means),
            buffer(&gated),
            buffer(&sums),
            buffer(&products),
            self.place(),
            rectify,
        );
        let (count, dim) = teams(&slope, self.layer.geometry.outputs, TEAM);
        let [a, b, spreads, target] = [&sums, &products, variances, gradient].map(buffer);
        finish_slopes::launch(client, count, dim, a, b, spreads, target, self.place());
        let (result, count, dim) = output(&slope, slope.shape());
        through_norm::launch(
            client,
            count,
            dim,
            buffer(&gated),
            buffer(self.convolved),
            buffer(weights),
            buffer(means),
            buffer(variances),
            buffer(gradient),
            buffer(&result),
            self.place(),
        );
        [result, gated]
    }
}

/// 1 / √(variance + ε).
#[cube]
fn inverse(variances: &[f32], channel: usize, place: &Place) -> f32 {
    let variance = variances[place.statistics + channel] * place.variance_factor;
    1.0f32 / (variance + comptime![NORM_EPSILON as f32]).sqrt()
}

/// Values are measured from the first pixel, so the squares stay small even if the mean is large.
#[cube(launch)]
fn sum_moments(input: &[f32], sums: &mut [f32], squares: &mut [f32], place: &Place) {
    if ABSOLUTE_POS >= sums.len() {
        terminate!();
    }
    let centre = input[ABSOLUTE_POS % place.channels];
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
    place: &Place,
) {
    if CUBE_POS >= place.channels {
        terminate!();
    }
    let offset = strided_sum(sums, CUBE_POS, place.channels) * place.influence;
    let square = strided_sum(squares, CUBE_POS, place.channels) * place.influence;
    if UNIT_POS == 0 {
        means[place.statistics + CUBE_POS] = input[CUBE_POS] + offset;
        variances[place.statistics + CUBE_POS] =
            (square - offset * offset).abs() / place.variance_factor;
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
    place: &Place,
    #[comptime] adds: bool,
    #[comptime] rectify: bool,
) {
    if ABSOLUTE_POS >= input.len() {
        terminate!();
    }
    let channel = ABSOLUTE_POS % place.channels;
    let scale = weights[place.weight + channel] * inverse(variances, channel, place);
    let offset = input[ABSOLUTE_POS] - means[place.statistics + channel];
    let mut value = offset * scale + weights[place.bias + channel];
    if adds {
        value += shortcut[ABSOLUTE_POS];
    }
    if rectify {
        // Not `max`, which would hide a NaN.
        value = select(value < 0.0f32, 0.0f32, value);
    }
    result[ABSOLUTE_POS] = value;
}

#[cube(launch)]
fn sum_slopes(
    slopes: &[f32],
    rectified: &[f32],
    input: &[f32],
    means: &[f32],
    gated: &mut [f32],
    sums: &mut [f32],
    products: &mut [f32],
    place: &Place,
    #[comptime] rectify: bool,
) {
    if ABSOLUTE_POS >= sums.len() {
        terminate!();
    }
    let mean = means[place.statistics + ABSOLUTE_POS % place.channels];
    let mut sum = 0.0f32;
    let mut product = 0.0f32;
    for at in range_stepped(ABSOLUTE_POS, input.len(), sums.len()) {
        let mut slope = slopes[at];
        if rectify {
            slope = select(rectified[at] > 0.0f32, slope, 0.0f32);
        }
        gated[at] = slope;
        sum += slope;
        product += slope * (input[at] - mean);
    }
    sums[ABSOLUTE_POS] = sum;
    products[ABSOLUTE_POS] = product;
}

#[cube(launch)]
fn finish_slopes(
    sums: &[f32],
    products: &[f32],
    variances: &[f32],
    gradient: &mut [f32],
    place: &Place,
) {
    if CUBE_POS >= place.channels {
        terminate!();
    }
    let sum = strided_sum(sums, CUBE_POS, place.channels);
    let product = strided_sum(products, CUBE_POS, place.channels);
    if UNIT_POS == 0 {
        gradient[place.bias + CUBE_POS] += sum;
        gradient[place.weight + CUBE_POS] += product * inverse(variances, CUBE_POS, place);
    }
}

#[cube(launch)]
fn through_norm(
    slopes: &[f32],
    input: &[f32],
    weights: &[f32],
    means: &[f32],
    variances: &[f32],
    gradient: &[f32],
    result: &mut [f32],
    place: &Place,
) {
    if ABSOLUTE_POS >= input.len() {
        terminate!();
    }
    let channel = ABSOLUTE_POS % place.channels;
    let inverse = inverse(variances, channel, place);
    let standard = (input[ABSOLUTE_POS] - means[place.statistics + channel]) * inverse;
    let pull = gradient[place.bias + channel] + standard * gradient[place.weight + channel];
    let slope = slopes[ABSOLUTE_POS] - pull * place.influence;
    result[ABSOLUTE_POS] = weights[place.weight + channel] * inverse * slope;
}
