//! The GPU twin of batch norm with the shortcut and ReLU. Its arithmetic is f32, whatever the maps are.
//!
//! Flags are arguments and not constants, so one compiled kernel serves every layer.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::bands::{
    BAND_THREADS, BandSums, Bands, Column, band_pixels, column_sum, own, publish, walk,
};
use super::rounding::{elem_type, empty_of, stored};
use super::{WORKGROUP_SIZE, buffer, part, workgroup_sum, workgroups};
use crate::layer::{ConvBn, NORM_EPSILON};
use crate::passes::Operands;

/// Where a layer's channels lie in the flat buffers, and what is done with them.
#[derive(CubeLaunch, CubeType)]
struct NormArgs {
    weight: usize,
    bias: usize,
    statistics: usize,
    variance_factor: f32,
    /// 1 over the number of pixels; or 0 for running moments, which do not depend on the input.
    inverse_count: f32,
    /// 1 if a ReLU follows the norm, and the shortcut if there is one.
    relu: u32,
    /// 1 if there is one.
    shortcut: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Norm<'a> {
    pub(super) layer: ConvBn,
    pub(super) operands: &'a Operands<CubeBackend>,
    pub(super) convolved: &'a CubeTensor,
}

impl Norm<'_> {
    fn args(&self, relu: bool, shortcut: bool) -> NormArgsLaunch {
        let ConvBn { weight, bias, channel, training, .. } = self.layer;
        let pixels = Bands::of(self.convolved).pixels;
        let factor = self.layer.variance_factor(pixels) as f32;
        let inverse = if training { (pixels as f32).recip() } else { 0.0 };
        NormArgsLaunch::new(weight, bias, channel, factor, inverse, relu.into(), shortcut.into())
    }

    /// The flat weights, means and variances.
    fn parameters(&self) -> [BufferArg; 3] {
        let (Operands { weights, means, variances, .. }, channels) =
            (self.operands, self.layer.geometry.outputs);
        [part(weights, 2 * channels), part(means, channels), part(variances, channels)]
    }

    fn like_convolved(&self) -> CubeTensor {
        empty_of(self.convolved.dtype, self.convolved, self.convolved.shape())
    }

    /// Writes the batch's moments into the operands', given each band's.
    pub(super) fn measure(&self, moments: &BandSums) {
        let Bands { pixels, channels, .. } = Bands::of(self.convolved);
        let (count, dim) = workgroups(self.convolved, channels, WORKGROUP_SIZE);
        finish_moments::launch(
            &self.convolved.client,
            count,
            dim,
            buffer(&moments.values),
            part(&self.operands.means, channels),
            part(&self.operands.variances, channels),
            channels,
            pixels,
            moments.height,
            self.layer.channel,
        );
    }

    pub(super) fn apply(&self, shortcut: Option<&CubeTensor>) -> CubeTensor {
        let (bands, result) = (Bands::of(self.convolved), self.like_convolved());
        let ((count, dim), [weights, means, variances]) = (bands.grid(&result), self.parameters());
        normalise::launch(
            &result.client,
            count,
            dim,
            bands.vector_size(),
            buffer(self.convolved),
            buffer(shortcut.unwrap_or(self.convolved)),
            weights,
            means,
            variances,
            buffer(&result),
            bands.launch(),
            self.args(self.layer.relu, shortcut.is_some()),
            elem_type(result.dtype),
        );
        result
    }

    /// Fills the norm's parts of the flat `gradient`. Returns the gradients before the norm, and of
    /// the shortcut if there was one.
    ///
    /// Only after a shortcut does ReLU's mask come from the `output`. Otherwise it is computed again,
    /// which spares a read and a write of the whole map.
    pub(super) fn backward(
        &self,
        output: &CubeTensor,
        grad_output: CubeTensor,
        gradient: &CubeTensor,
        has_shortcut: bool,
    ) -> [CubeTensor; 2] {
        let (convolved, bands) = (self.convolved, Bands::of(self.convolved));
        let (client, channels) = (&convolved.client, bands.channels);
        let masks_first = self.layer.relu && has_shortcut;
        let masked = if masks_first {
            self.like_convolved()
        } else {
            empty_of(convolved.dtype, convolved, [bands.vector_size()])
        };
        let sums = BandSums::new(convolved, bands.height);
        let ((count, dim), [weights, means, variances]) =
            (bands.grid(convolved), self.parameters());
        sum_gradients::launch(
            client,
            count,
            dim,
            bands.vector_size(),
            buffer(&grad_output),
            buffer(convolved),
            buffer(if masks_first { output } else { convolved }),
            weights,
            means,
            variances,
            buffer(&masked),
            buffer(&sums.values),
            bands.launch(),
            self.args(self.layer.relu, masks_first),
            elem_type(convolved.dtype),
        );
        let (count, dim) = workgroups(convolved, channels, WORKGROUP_SIZE);
        finish_gradients::launch(
            client,
            count,
            dim,
            buffer(&sums.values),
            part(gradient, 4 * channels),
            channels,
            bands.pixels.div_ceil(bands.height),
            self.layer.weight,
            self.layer.bias,
        );
        let (grad, result) =
            (if masks_first { masked } else { grad_output }, self.like_convolved());
        let ((count, dim), [weights, means, variances]) =
            (bands.grid(convolved), self.parameters());
        norm_backward::launch(
            client,
            count,
            dim,
            bands.vector_size(),
            buffer(&grad),
            buffer(convolved),
            weights,
            means,
            variances,
            part(gradient, 2 * channels),
            buffer(&result),
            bands.launch(),
            self.args(self.layer.relu && !masks_first, false),
            elem_type(convolved.dtype),
        );
        [result, grad]
    }
}

/// What batch norm does to a thread's channels.
#[derive(CubeType)]
struct Affine<N: Size> {
    mean: Vector<f32, N>,
    /// 1 / √(variance + ε).
    inverse_std: Vector<f32, N>,
    /// That, times the weight.
    scale: Vector<f32, N>,
    bias: Vector<f32, N>,
}

#[cube]
impl<N: Size> Affine<N> {
    fn new(
        weights: &[f32],
        means: &[f32],
        variances: &[f32],
        args: &NormArgs,
        column: &Column,
    ) -> Self {
        let variance =
            own::<N>(variances, args.statistics, column) * Vector::new(args.variance_factor);
        let deviation = (variance + Vector::new(comptime![NORM_EPSILON as f32])).sqrt();
        let inverse_std = Vector::<f32, N>::new(1.0f32) / deviation;
        Affine::<N> {
            mean: own::<N>(means, args.statistics, column),
            inverse_std,
            scale: own::<N>(weights, args.weight, column) * inverse_std,
            bias: own::<N>(weights, args.bias, column),
        }
    }

    fn apply(&self, input: Vector<f32, N>) -> Vector<f32, N> {
        (input - self.mean) * self.scale + self.bias
    }
}

/// The gradient before a ReLU that was given `value`, or put it out.
#[cube]
fn through_relu<N: Size>(grad: Vector<f32, N>, value: Vector<f32, N>) -> Vector<f32, N> {
    let zero = Vector::<f32, N>::new(0.0f32);
    select_many(value.greater_than(&zero), grad, zero)
}

#[cube(launch)]
fn finish_moments(
    moments: &[f32],
    means: &mut [f32],
    variances: &mut [f32],
    channels: usize,
    pixels: usize,
    height: usize,
    start: usize,
) {
    if CUBE_POS >= channels {
        terminate!();
    }
    let (bands, own) = (pixels.div_ceil(height), UNIT_POS as usize);
    let mut sum = 0.0f32;
    for band in range_stepped(own, bands, WORKGROUP_SIZE) {
        sum += moments[CUBE_POS * bands + band] * band_pixels(band, height, pixels);
    }
    let mean = workgroup_sum(sum) / f32::cast_from(pixels);
    let mut squares = 0.0f32;
    for band in range_stepped(own, bands, WORKGROUP_SIZE) {
        let shift = moments[CUBE_POS * bands + band] - mean;
        let within = moments[(channels + CUBE_POS) * bands + band];
        squares += within + shift * shift * band_pixels(band, height, pixels);
    }
    let total = workgroup_sum(squares);
    if own == 0 {
        means[start + CUBE_POS] = mean;
        // `abs` undoes a rounding below zero and, unlike `max`, lets NaN through.
        variances[start + CUBE_POS] = total.abs() / f32::cast_from(pixels - 1);
    }
}

#[cube(launch)]
fn normalise<F: Float, N: Size>(
    input: &[Vector<F, N>],
    shortcut: &[Vector<F, N>],
    weights: &[f32],
    means: &[f32],
    variances: &[f32],
    result: &mut [Vector<F, N>],
    bands: &Bands,
    args: &NormArgs,
    #[define(F)] _maps: ElemType,
) {
    let (column, start, end, step) = walk::<N>(bands);
    let affine = Affine::<N>::new(weights, means, variances, args, &column);
    let zero = Vector::<f32, N>::new(0.0f32);
    for at in range_stepped(start, end, step) {
        let convolved = input[at];
        let mut added = zero;
        if args.shortcut == 1 {
            added = Vector::cast_from(shortcut[at]);
        }
        let mut value = affine.apply(Vector::cast_from(convolved)) + added;
        if args.relu == 1 {
            // Not `max`, which would hide a NaN.
            value = select_many(value.less_than(&zero), zero, value);
        }
        result[at] = stored::<F, N>(value);
    }
}

#[cube(launch)]
fn sum_gradients<F: Float, N: Size>(
    grad_output: &[Vector<F, N>],
    input: &[Vector<F, N>],
    output: &[Vector<F, N>],
    weights: &[f32],
    means: &[f32],
    variances: &[f32],
    masked: &mut [Vector<F, N>],
    sums: &mut [f32],
    bands: &Bands,
    args: &NormArgs,
    #[define(F)] _maps: ElemType,
) {
    let (column, start, end, step) = walk::<N>(bands);
    let affine = Affine::<N>::new(weights, means, variances, args, &column);
    let mut sum = Vector::<f32, N>::new(0.0f32);
    let mut product = Vector::<f32, N>::new(0.0f32);
    for at in range_stepped(start, end, step) {
        let convolved = Vector::<f32, N>::cast_from(input[at]);
        let mut grad = Vector::<f32, N>::cast_from(grad_output[at]);
        if args.shortcut == 1 {
            grad = through_relu::<N>(grad, Vector::cast_from(output[at]));
            // Exact: each value was an `F`, or is zero.
            masked[at] = Vector::cast_from(grad);
        } else if args.relu == 1 {
            grad = through_relu::<N>(grad, affine.apply(convolved));
        }
        sum += grad;
        product += grad * (convolved - affine.mean);
    }
    let mut scratch = Shared::<[Vector<f32, N>]>::new_slice(BAND_THREADS);
    let grad_bias = column_sum::<N>(sum, &mut scratch, &column);
    let grad_weight = column_sum::<N>(product, &mut scratch, &column) * affine.inverse_std;
    publish::<N>(grad_bias, grad_weight, sums, &column);
}

#[cube(launch)]
fn finish_gradients(
    sums: &[f32],
    gradient: &mut [f32],
    channels: usize,
    bands: usize,
    weight: usize,
    bias: usize,
) {
    if CUBE_POS >= channels {
        terminate!();
    }
    let mut biases = 0.0f32;
    let mut weights = 0.0f32;
    for band in range_stepped(UNIT_POS as usize, bands, WORKGROUP_SIZE) {
        biases += sums[CUBE_POS * bands + band];
        weights += sums[(channels + CUBE_POS) * bands + band];
    }
    let (grad_bias, grad_weight) = (workgroup_sum(biases), workgroup_sum(weights));
    if UNIT_POS == 0 {
        gradient[bias + CUBE_POS] += grad_bias;
        gradient[weight + CUBE_POS] += grad_weight;
    }
}

#[cube(launch)]
fn norm_backward<F: Float, N: Size>(
    grad_output: &[Vector<F, N>],
    input: &[Vector<F, N>],
    weights: &[f32],
    means: &[f32],
    variances: &[f32],
    gradient: &[f32],
    result: &mut [Vector<F, N>],
    bands: &Bands,
    args: &NormArgs,
    #[define(F)] _maps: ElemType,
) {
    let (column, start, end, step) = walk::<N>(bands);
    let affine = Affine::<N>::new(weights, means, variances, args, &column);
    let inverse_count = Vector::<f32, N>::new(args.inverse_count);
    let mean_grad = own::<N>(gradient, args.bias, &column) * inverse_count;
    let slope = own::<N>(gradient, args.weight, &column) * inverse_count * affine.inverse_std;
    for at in range_stepped(start, end, step) {
        let convolved = Vector::<f32, N>::cast_from(input[at]);
        let mut grad = Vector::<f32, N>::cast_from(grad_output[at]);
        if args.relu == 1 {
            grad = through_relu::<N>(grad, affine.apply(convolved));
        }
        let correction = mean_grad + (convolved - affine.mean) * slope;
        result[at] = stored::<F, N>(affine.scale * (grad - correction));
    }
}
