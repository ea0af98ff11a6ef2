//! A tile of a product on matrix units (tensor cores), with f16 factors and f32 sums.
//!
//! Only whole subgroups touch a fragment, and all else goes by a thread's place in the workgroup. So
//! the size of a subgroup need not be known in advance.

use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::prelude::*;
use half::f16;

use super::epilogue::{finish, publish_moments};
use super::operands::{Extent, Side, own_tile};
use super::prefetch::{Prefetch, is_wanted, place};
use super::tiling::{Factor, Tiling};
use crate::conv_kernel::{Fragment, mma_config};
use crate::gpu::bands::Moments;

/// After each line in shared memory, to spread the lines over its banks: 16 bytes of f16, or of f32.
const FACTOR_PADDING: usize = 8;
const SUM_PADDING: usize = 4;
/// About how many sums leave through shared memory at a time.
const STAGED_SUMS: usize = 2048;

/// cubecl refuses a fragment that the driver does not list, though lavapipe runs those too.
#[cube]
#[allow(unused_variables, reason = "only the expansion reads it")]
fn admit(#[comptime] fragment: Fragment) {
    intrinsic!(|scope| {
        let properties = scope.state().device_properties.as_deref().cloned();
        let mut properties = properties.expect("a launch sets them");
        properties.features.matmul.cmma.insert(mma_config(fragment));
        scope.device_properties(&properties);
    })
}

/// Shared memory for a factor, which lies there as it does in its buffer.
#[cube]
fn shared_for<E: Numeric, N: Size>(#[comptime] factor: Factor) -> Shared<[Vector<E, N>]> {
    let length = comptime![factor.lines * (factor.run + FACTOR_PADDING) / factor.size];
    Shared::<[Vector<E, N>]>::new_aligned_slice(length, 32usize)
}

#[cube]
fn stash<E: Numeric, N: Size>(
    fetched: &Prefetch<E, N>,
    shared: &mut [Vector<E, N>],
    #[comptime] factor: Factor,
) {
    let size = comptime![factor.size];
    #[unroll]
    for load in 0..comptime![factor.loads()] {
        let (line, along) = place(load, factor);
        if is_wanted(line, factor) {
            let at = line * comptime![(factor.run + FACTOR_PADDING) / size] + along / size;
            shared[at] = fetched.take(load);
        }
    }
}

/// The factor's fragment that starts at that `line` of the tile, and that `term`.
#[cube]
fn fragment_of<E: Numeric, N: Size>(
    shared: &[Vector<E, N>],
    line: usize,
    term: usize,
    #[comptime] factor: Factor,
    #[comptime] fragment: Fragment,
) -> Matrix<f16> {
    let (is_left, stride) =
        (comptime![factor.side == Side::Left], comptime![factor.run + FACTOR_PADDING]);
    let mut matrix = Matrix::<f16>::from_value(
        comptime![if is_left { MatrixIdent::A } else { MatrixIdent::B }],
        comptime![fragment[0]],
        comptime![fragment[1]],
        comptime![fragment[2]],
        comptime![if is_left == factor.along_sum {
            MatrixLayout::RowMajor
        } else {
            MatrixLayout::ColMajor
        }],
        f16::from_int(0),
    );
    let at = if comptime![factor.along_sum] { line * stride + term } else { term * stride + line };
    let scalars = comptime![(if factor.is_words() { stride / 2 } else { stride }) as u32];
    cmma::load(&mut matrix, &shared[at / comptime![factor.size]..shared.len()], scalars);
    matrix
}

#[cube(launch)]
pub(super) fn convolve_mma<L: Numeric, R: Numeric, F: Float, NL: Size, NR: Size, N: Size>(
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
    let fragment = comptime![tiling.fragment.expect("this kernel has one")];
    admit(fragment);
    let (m, n, k) = (comptime![fragment[0]], comptime![fragment[1]], comptime![fragment[2]]);
    let left_factor = comptime![tiling.factor(Side::Left)];
    let right_factor = comptime![tiling.factor(Side::Right)];
    let mut left_shared = shared_for::<L, NL>(left_factor);
    let mut right_shared = shared_for::<R, NR>(right_factor);
    let mut next_left = Prefetch::<L, NL>::new(left_factor);
    let mut next_right = Prefetch::<R, NR>::new(right_factor);

    // A subgroup has `tall` × `wide` fragments. Its rows of them alternate with the other subgroups'.
    let (down, across) =
        (comptime![tiling.subgroups(fragment)[0]], comptime![tiling.subgroups(fragment)[1]]);
    let (tall, wide) = (comptime![rows / m / down], comptime![columns / n / across]);
    // cubecl writes `PLANE_POS`, and a subgroup's sum of a constant, in forms that SPIR-V's validator
    // refuses. Drivers fill subgroups with consecutive threads, and one that did not would fail the
    // check at start-up.
    let first_thread = plane_min(UNIT_POS);
    let subgroup = (first_thread / (plane_max(UNIT_POS) + 1 - first_thread)) as usize;
    let (own_row, own_column) = (subgroup / across, subgroup % across * wide * n);
    let mut sums = Sequence::<Matrix<f32>>::new();
    #[unroll]
    for _ in 0..tall * wide {
        let layout = comptime![MatrixLayout::Undefined];
        sums.push(Matrix::<f32>::from_value(MatrixIdent::Accumulator, m, n, k, layout, 0.0f32));
    }
    let depth = comptime![tiling.depth];
    next_left.fetch(left, tile.start, &tile, extent);
    next_right.fetch(right, tile.start, &tile, extent);
    for first in range_stepped(tile.start, tile.end, depth) {
        stash::<L, NL>(&next_left, &mut left_shared, left_factor);
        stash::<R, NR>(&next_right, &mut right_shared, right_factor);
        sync_cube();
        next_left.fetch(left, first + depth, &tile, extent);
        next_right.fetch(right, first + depth, &tile, extent);
        if own_row < down {
            for step in 0..comptime![depth / k] {
                let mut lefts = Sequence::<Matrix<f16>>::new();
                #[unroll]
                for y in 0..tall {
                    let row = (y * down + own_row) * m;
                    lefts.push(fragment_of::<L, NL>(
                        &left_shared,
                        row,
                        step * k,
                        left_factor,
                        fragment,
                    ));
                }
                #[unroll]
                for x in 0..wide {
                    let column = own_column + x * n;
                    let right = fragment_of::<R, NR>(
                        &right_shared,
                        column,
                        step * k,
                        right_factor,
                        fragment,
                    );
                    #[unroll]
                    for y in 0..tall {
                        let sum = &sums[comptime![y * wide + x]];
                        cmma::execute(&lefts[y], &right, sum, sum);
                    }
                }
            }
        }
        sync_cube();
    }

    // A fragment's layout in the registers is unspecified, so the sums leave through shared memory,
    // a strip of `staged` rows of fragments at a time.
    let staged = comptime![(STAGED_SUMS / (m * columns)).clamp(1, down)];
    let (size, threads) = (comptime![tiling.vector_size()], comptime![tiling.threads]);
    let (stride, vectors) = (comptime![(columns + SUM_PADDING) / size], comptime![tiling.across()]);
    let length = comptime![(staged * m * stride).max(threads)];
    let mut staging = Shared::<[Vector<f32, N>]>::new_aligned_slice(length, 32usize);
    let mut moments = Moments::<N>::new();
    for strip in 0..comptime![rows / m / staged] {
        #[unroll]
        for y in 0..tall {
            if own_row < down && (y * down + own_row) / staged == strip {
                #[unroll]
                for x in 0..wide {
                    let at = own_row % staged * m * stride + (own_column + x * n) / size;
                    let (sum, scalars) =
                        (&sums[comptime![y * wide + x]], comptime![(stride * size) as u32]);
                    cmma::store(&mut staging[at..length], sum, scalars, MatrixLayout::RowMajor);
                }
            }
        }
        sync_cube();
        let own = UNIT_POS as usize;
        for row in range_stepped(own / vectors, comptime![staged * m], comptime![threads / vectors])
        {
            let (sum, in_tile) = (staging[row * stride + own % vectors], strip * staged * m + row);
            finish::<F, N>(sum, in_tile, accumulated, result, &mut moments, &tile, extent, tiling);
        }
        sync_cube();
    }
    publish_moments::<N>(&moments, &mut staging, band_sums, &tile, extent, tiling);
}
