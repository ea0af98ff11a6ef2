//! The passes over a feature map that a layer needs where it lacks its convolution or its batch norm.

use burn::backend::TensorMetadata;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::bands::{BAND_THREADS, BandSums, Bands, Moments, band_pixels, own, walk};
use super::rounding::{elem_type, empty_of, stored};
use super::{WORKGROUP_SIZE, buffer, empty, part, workgroup_sum, workgroups};

/// Each band's mean, and its sum of squares about that.
pub(super) fn moments(map: &CubeTensor) -> BandSums {
    let bands = Bands::of(map);
    let (sums, (count, dim)) = (BandSums::new(map, bands.height), bands.grid(map));
    let ([from, to], size) = ([map, &sums.values].map(buffer), bands.vector_size());
    let maps = elem_type(map.dtype);
    measure_bands::launch(&map.client, count, dim, size, from, to, bands.launch(), maps);
    sums
}

/// `map`, plus the `other`, plus each channel's value from some place on in the flat `biases`.
pub(super) fn sum(
    map: CubeTensor,
    other: Option<&CubeTensor>,
    biases: Option<(&CubeTensor, usize)>,
) -> CubeTensor {
    if other.is_none() && biases.is_none() {
        return map;
    }
    let (bands, result) = (Bands::of(&map), empty_of(map.dtype, &map, map.shape()));
    let (weights, start) =
        biases.map_or_else(|| (empty(&map, [bands.channels]), 0), |it| (it.0.clone(), it.1));
    let (count, dim) = bands.grid(&map);
    add_maps::launch(
        &map.client,
        count,
        dim,
        bands.vector_size(),
        buffer(&map),
        buffer(other.unwrap_or(&map)),
        part(&weights, bands.channels),
        buffer(&result),
        bands.launch(),
        start,
        other.is_some().into(),
        biases.is_some().into(),
        elem_type(map.dtype),
    );
    result
}

/// Adds each channel's sum over a `map` to the flat `gradient`, from `start` on.
pub(super) fn add_channel_sums(map: &CubeTensor, gradient: &CubeTensor, start: usize) {
    let (Bands { pixels, channels, .. }, sums) = (Bands::of(map), moments(map));
    let (count, dim) = workgroups(map, channels, WORKGROUP_SIZE);
    let [from, to] = [buffer(&sums.values), part(gradient, 2 * channels)];
    finish_sums::launch(&map.client, count, dim, from, to, channels, pixels, sums.height, start);
}

#[cube(launch)]
fn measure_bands<F: Float, N: Size>(
    map: &[Vector<F, N>],
    sums: &mut [f32],
    bands: &Bands,
    #[define(F)] _maps: ElemType,
) {
    let (column, start, end, step) = walk::<N>(bands);
    let mut moments = Moments::<N>::new();
    for at in range_stepped(start, end, step) {
        moments.add(Vector::cast_from(map[at]));
    }
    let mut scratch = Shared::<[Vector<f32, N>]>::new_slice(BAND_THREADS);
    moments.publish(&mut scratch, sums, &column);
}

#[cube(launch)]
fn add_maps<F: Float, N: Size>(
    map: &[Vector<F, N>],
    other: &[Vector<F, N>],
    weights: &[f32],
    result: &mut [Vector<F, N>],
    bands: &Bands,
    first_bias: usize,
    has_other: u32,
    has_bias: u32,
    #[define(F)] _maps: ElemType,
) {
    let (column, start, end, step) = walk::<N>(bands);
    let mut bias = Vector::<f32, N>::new(0.0f32);
    if has_bias == 1 {
        bias = own::<N>(weights, first_bias, &column);
    }
    for at in range_stepped(start, end, step) {
        let mut value = Vector::<f32, N>::cast_from(map[at]) + bias;
        if has_other == 1 {
            value += Vector::cast_from(other[at]);
        }
        result[at] = stored::<F, N>(value);
    }
}

#[cube(launch)]
fn finish_sums(
    means: &[f32],
    gradient: &mut [f32],
    channels: usize,
    pixels: usize,
    height: usize,
    start: usize,
) {
    if CUBE_POS >= channels {
        terminate!();
    }
    let bands = pixels.div_ceil(height);
    let mut sum = 0.0f32;
    for band in range_stepped(UNIT_POS as usize, bands, WORKGROUP_SIZE) {
        sum += means[CUBE_POS * bands + band] * band_pixels(band, height, pixels);
    }
    let total = workgroup_sum(sum);
    if UNIT_POS == 0 {
        gradient[start + CUBE_POS] += total;
    }
}
