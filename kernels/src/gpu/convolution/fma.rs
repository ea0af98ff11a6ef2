//! A tile of a product in ordinary arithmetic. Each thread makes one vector of columns in a few rows.

use cubecl::prelude::*;

use super::epilogue::{finish, publish_moments};
use super::operands::{Extent, Side, own_tile};
use super::prefetch::{Prefetch, is_wanted, place};
use super::tiling::{Factor, Tiling};
use crate::gpu::bands::Moments;

/// After each term's values in shared memory, to spread the terms over its banks.
const PADDING: usize = 4;

/// Puts a thread's loads in shared memory, as f32 and with each term's values side by side.
#[cube]
fn stash<E: Numeric, N: Size>(
    fetched: &Prefetch<E, N>,
    shared: &mut [f32],
    #[comptime] factor: Factor,
    #[comptime] stride: usize,
) {
    #[unroll]
    for load in 0..comptime![factor.loads()] {
        let (line, along) = place(load, factor);
        let values = Vector::<f32, N>::cast_from(fetched.take(load));
        if is_wanted(line, factor) {
            #[unroll]
            for lane in 0..comptime![factor.size] {
                let at = if comptime![factor.along_sum] {
                    (along + lane) * stride + line
                } else {
                    line * stride + along + lane
                };
                shared[at] = values.extract(lane);
            }
        }
    }
}

#[cube(launch)]
pub(super) fn convolve_fma<L: Numeric, R: Numeric, F: Float, NL: Size, NR: Size, N: Size>(
    left: &[Vector<L, NL>],
    right: &[Vector<R, NR>],
    accumulated: &[Vector<F, N>],
    result: &mut [Vector<F, N>],
    band_sums: &mut [f32],
    extent: &Extent,
    #[comptime] tiling: Tiling,
    #[define(L, R, F)] _types: [ElemType; 3],
    #[define(NL, NR, N)] _sizes: [usize; 3],
) {
    let (rows, columns) = (comptime![tiling.rows], comptime![tiling.columns]);
    let tile = own_tile(extent, comptime![tiling.product], rows, columns);
    if tile.split >= extent.splits {
        terminate!();
    }
    let (depth, size) = (comptime![tiling.depth], comptime![tiling.vector_size()]);
    let (left_stride, right_stride) = (comptime![rows + PADDING], comptime![columns + PADDING]);
    let mut left_shared =
        Shared::<[f32]>::new_aligned_slice(comptime![depth * left_stride], 16usize);
    let mut right_shared =
        Shared::<[f32]>::new_aligned_slice(comptime![depth * right_stride], 16usize);
    let left_factor = comptime![tiling.factor(Side::Left)];
    let right_factor = comptime![tiling.factor(Side::Right)];
    let mut next_left = Prefetch::<L, NL>::new(left_factor);
    let mut next_right = Prefetch::<R, NR>::new(right_factor);

    let across = comptime![tiling.across()];
    let own_rows = comptime![rows * across / tiling.threads];
    let (row, column) = (UNIT_POS as usize / across * own_rows, UNIT_POS as usize % across * size);
    let mut sums = Array::<Vector<f32, N>>::new(own_rows);
    #[unroll]
    for y in 0..own_rows {
        sums[y] = Vector::new(0.0f32);
    }
    next_left.fetch(left, tile.start, &tile, extent);
    next_right.fetch(right, tile.start, &tile, extent);
    for first in range_stepped(tile.start, tile.end, depth) {
        stash::<L, NL>(&next_left, &mut left_shared, left_factor, left_stride);
        stash::<R, NR>(&next_right, &mut right_shared, right_factor, right_stride);
        sync_cube();
        next_left.fetch(left, first + depth, &tile, extent);
        next_right.fetch(right, first + depth, &tile, extent);
        for term in 0..depth {
            let mut line = Vector::<f32, N>::empty();
            #[unroll]
            for lane in 0..size {
                line.insert(lane, right_shared[term * right_stride + column + lane]);
            }
            #[unroll]
            for y in 0..own_rows {
                sums[y] += line * Vector::new(left_shared[term * left_stride + row + y]);
            }
        }
        sync_cube();
    }

    let mut moments = Moments::<N>::new();
    #[unroll]
    for y in 0..own_rows {
        finish::<F, N>(sums[y], row + y, accumulated, result, &mut moments, &tile, extent, tiling);
    }
    let mut scratch = Shared::<[Vector<f32, N>]>::new_slice(comptime![tiling.threads]);
    publish_moments::<N>(&moments, &mut scratch, band_sums, &tile, extent, tiling);
}
