//! What becomes of a finished sum: it is added to an earlier gradient, or counted in batch norm's
//! moments, and stored.

use cubecl::prelude::*;

use super::operands::{Extent, Role, Tile, result_at};
use super::tiling::Tiling;
use crate::gpu::bands::{BAND_THREADS, Bands, Moments, column, walk};
use crate::gpu::rounding::rounded;

/// Stores a `sum` at that place in the result, and returns it as it was stored.
#[cube]
fn store<F: Float, N: Size>(
    sum: Vector<f32, N>,
    accumulated: &[Vector<F, N>],
    result: &mut [Vector<F, N>],
    at: usize,
    adds: bool,
) -> Vector<f32, N> {
    let mut total = sum;
    if adds {
        total += Vector::cast_from(accumulated[at]);
    }
    let value = rounded::<F, N>(total);
    result[at] = Vector::cast_from(value);
    value
}

/// Finishes the `sum` in that `row` of the tile, and in this thread's columns.
#[cube]
#[expect(clippy::too_many_arguments, reason = "buffers cannot be grouped in a kernel")]
pub(super) fn finish<F: Float, N: Size>(
    sum: Vector<f32, N>,
    row: usize,
    accumulated: &[Vector<F, N>],
    result: &mut [Vector<F, N>],
    moments: &mut Moments<N>,
    tile: &Tile,
    extent: &Extent,
    #[comptime] tiling: Tiling,
) {
    let (product, size) = (comptime![tiling.product], comptime![tiling.vector_size()]);
    let column = UNIT_POS as usize % comptime![tiling.across()] * size;
    let (at, is_inside) = result_at(row, column, tile, extent, product);
    if is_inside {
        if comptime![product.is_split()] {
            result[at / size] = Vector::cast_from(sum);
        } else if comptime![product.role == Role::Input] {
            store::<F, N>(sum, accumulated, result, at / size, extent.has_extra == 1);
        } else {
            moments.add(store::<F, N>(sum, accumulated, result, at / size, false));
        }
    }
}

/// Publishes the tile's moments, if they are wanted. All threads must call it.
#[cube]
pub(super) fn publish_moments<N: Size>(
    moments: &Moments<N>,
    scratch: &mut [Vector<f32, N>],
    sums: &mut [f32],
    tile: &Tile,
    extent: &Extent,
    #[comptime] tiling: Tiling,
) {
    if comptime![tiling.product.role == Role::Output && !tiling.product.is_split()] {
        let (across, rows) = (comptime![tiling.across()], comptime![tiling.rows]);
        let channel = tile.column + UNIT_POS as usize % across * comptime![tiling.vector_size()];
        let channels = comptime![tiling.product.columns()];
        let own = column(tile.row / rows, channel, extent.pixels, channels, across, rows);
        if extent.has_extra == 1 {
            moments.publish(scratch, sums, &own);
        }
    }
}

/// Adds up the `splits` of a feature map, and finishes the sums.
#[cube(launch)]
pub(super) fn join_splits<F: Float, N: Size>(
    splits: &[Vector<f32, N>],
    accumulated: &[Vector<F, N>],
    result: &mut [Vector<F, N>],
    sums: &mut [f32],
    bands: &Bands,
    count: usize,
    adds: u32,
    measures: u32,
    #[define(F)] _maps: ElemType,
) {
    let (own, start, end, step) = walk::<N>(bands);
    let length = bands.pixels * bands.channels / N::value();
    let mut moments = Moments::<N>::new();
    for at in range_stepped(start, end, step) {
        let mut sum = Vector::<f32, N>::new(0.0f32);
        for split in 0..count {
            sum += splits[split * length + at];
        }
        moments.add(store::<F, N>(sum, accumulated, result, at, adds == 1));
    }
    let mut scratch = Shared::<[Vector<f32, N>]>::new_slice(BAND_THREADS);
    if measures == 1 {
        moments.publish(&mut scratch, sums, &own);
    }
}
