//! A matrix product in which each workgroup makes one tile of the result.
//!
//! The workgroup copies a tile of both factors into shared memory, in f16 if asked, and
//! multiplies from there: on tensor cores if it has f16 and the card has them, else 4 × 4 values to
//! a thread.

use cubecl::client::Client;
use cubecl::cmma::{self, Matrix, MatrixIdent, MatrixLayout};
use cubecl::ir::features::MmaConfig;
use cubecl::ir::{ElemType, FloatKind};
use cubecl::prelude::*;

use super::operands::{Extent, OUTSIDE, Product, Role, left_at, result_at, right_at, steps};

/// On tensor cores, a workgroup is this many subgroups (warps), each with two fragments' worth of rows.
const SUBGROUPS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// Of a shared-memory tile.
    pub(super) depth: usize,
    pub(super) threads: usize,
    /// The side of a tensor core's matrices, or 0 without.
    pub(super) fragment: usize,
    /// After each line in shared memory, to spread the lines over its banks.
    padding: usize,
}

impl Tiling {
    /// For a result with that many `columns`.
    pub(super) fn new(client: &Client, columns: usize, half: bool) -> Self {
        let hardware = &client.properties().hardware;
        let is_offered = |&side: &u32| {
            let [factor, sum] = [FloatKind::F16, FloatKind::F32].map(ElemType::Float);
            let config = MmaConfig {
                a_type: factor,
                b_type: factor,
                cd_type: sum,
                m: side,
                k: side,
                n: side,
            };
            client.features().matmul.cmma.contains(&config)
        };
        // The work is shared out by subgroups, so their size has to be known.
        let is_usable = half && hardware.plane_size_min == hardware.plane_size_max;
        match [16, 8].into_iter().find(is_offered).filter(|_| is_usable).map(|it| it as usize) {
            Some(fragment) => Self {
                rows: 2 * SUBGROUPS * fragment,
                columns: columns.next_power_of_two().clamp(fragment, 4 * fragment),
                depth: 2 * fragment,
                threads: SUBGROUPS * hardware.plane_size_max as usize,
                fragment,
                padding: 8,
            },
            None => {
                let columns = columns.next_power_of_two().clamp(4, 64);
                Self { rows: 64, columns, depth: 16, threads: 4 * columns, fragment: 0, padding: 1 }
            }
        }
    }

    /// The left factor's strides in shared memory, by row and by step. It lies as in its buffer.
    fn left_strides(&self, role: Role) -> [usize; 2] {
        if role == Role::Kernel {
            [1, self.rows + self.padding]
        } else {
            [self.depth + self.padding, 1]
        }
    }

    fn left_length(&self) -> usize {
        (self.rows + self.padding) * (self.depth + self.padding)
    }

    fn right_stride(&self) -> usize {
        self.columns + self.padding
    }
}

/// The tile that a workgroup makes.
#[derive(CubeType)]
struct Tile {
    split: usize,
    row: usize,
    column: usize,
}

#[cube]
fn own_tile(extent: &Extent, #[comptime] product: Product, #[comptime] tiling: Tiling) -> Tile {
    let (rows, columns) = (comptime![tiling.rows], comptime![tiling.columns]);
    let across = comptime![product.columns().div_ceil(tiling.columns)];
    let down = extent.rows.div_ceil(rows);
    Tile {
        split: CUBE_POS / across / down,
        row: CUBE_POS / across % down * rows,
        column: CUBE_POS % across * columns,
    }
}

/// Copies the channels at index `at` of a buffer, or zeros, to place `to` in a shared-memory tile.
#[cube]
fn copy<F: Float, N: Size>(
    from: &[Vector<f32, N>],
    at: usize,
    shared: &mut [F],
    to: usize,
    #[comptime] size: usize,
) {
    let mut values = Vector::<f32, N>::new(0.0f32);
    if at != OUTSIDE {
        values = from[at / size];
    }
    #[unroll]
    for lane in 0..size {
        shared[to + lane] = F::cast_from(values.extract(lane));
    }
}

/// Fills both shared-memory tiles, from that `step` of a sum that stops at `end`.
#[cube]
#[expect(clippy::too_many_arguments, reason = "buffers cannot be grouped in a kernel")]
fn stage<F: Float, N: Size>(
    left: &[Vector<f32, N>],
    right: &[Vector<f32, N>],
    left_shared: &mut [F],
    right_shared: &mut [F],
    tile: &Tile,
    step: usize,
    end: usize,
    extent: &Extent,
    #[comptime] product: Product,
    #[comptime] tiling: Tiling,
) {
    let (rows, columns) = (comptime![tiling.rows], comptime![tiling.columns]);
    let (depth, size) = (comptime![tiling.depth], comptime![product.vector_size()]);
    let (row_stride, step_stride) = (
        comptime![tiling.left_strides(product.role)[0]],
        comptime![tiling.left_strides(product.role)[1]],
    );
    let (own, all) = (UNIT_POS as usize * size, comptime![tiling.threads * size]);
    // The loops run from 0 to a constant, so that a driver can unroll them and overlap the reads.
    for iteration in 0..comptime![(rows * depth).div_ceil(all)] {
        let index = own + iteration * all;
        if index < rows * depth {
            let mut row = index / depth;
            let mut offset = index % depth;
            if comptime![product.role == Role::Kernel] {
                row = index % rows;
                offset = index / rows;
            }
            let at = left_at(tile.split, tile.row + row, step + offset, extent, product);
            copy::<F, N>(left, at, left_shared, row * row_stride + offset * step_stride, size);
        }
    }
    for iteration in 0..comptime![(depth * columns).div_ceil(all)] {
        let index = own + iteration * all;
        if index < depth * columns {
            let (offset, column) = (index / columns, index % columns);
            let at = right_at(tile.split, step + offset, end, tile.column + column, product);
            copy::<F, N>(
                right,
                at,
                right_shared,
                offset * comptime![tiling.right_stride()] + column,
                size,
            );
        }
    }
}

#[cube]
fn write(
    sum: f32,
    accumulated: &[f32],
    result: &mut [f32],
    at: usize,
    #[comptime] product: Product,
) {
    if at != OUTSIDE {
        let mut value = sum;
        if comptime![product.adds] {
            value += accumulated[at];
        }
        result[at] = value;
    }
}

#[cube(launch)]
pub(super) fn matmul_by_threads<F: Float, N: Size>(
    left: &[Vector<f32, N>],
    right: &[Vector<f32, N>],
    accumulated: &[f32],
    result: &mut [f32],
    extent: &Extent,
    #[comptime] product: Product,
    #[comptime] tiling: Tiling,
    #[define(F)] _factors: ElemType,
) {
    let tile = own_tile(extent, product, tiling);
    if tile.split >= extent.splits {
        terminate!();
    }
    let (depth, right_stride) = (comptime![tiling.depth], comptime![tiling.right_stride()]);
    let (row_stride, step_stride) = (
        comptime![tiling.left_strides(product.role)[0]],
        comptime![tiling.left_strides(product.role)[1]],
    );
    let mut left_shared = Shared::<[F]>::new_slice(comptime![tiling.left_length()]);
    let mut right_shared = Shared::<[F]>::new_slice(comptime![depth * right_stride]);
    // A thread's columns are a quarter of the tile apart, so that neighbours write side by side.
    let quarter = comptime![tiling.columns / 4];
    let (row, column) = (UNIT_POS as usize / quarter * 4, UNIT_POS as usize % quarter);
    let mut sums = Array::<f32>::new(16usize);
    #[unroll]
    for index in 0..16usize {
        sums[index] = 0.0f32;
    }
    let (start, end) = steps(tile.split, extent, product);
    for step in range_stepped(start, end, depth) {
        stage::<F, N>(
            left,
            right,
            &mut left_shared,
            &mut right_shared,
            &tile,
            step,
            end,
            extent,
            product,
            tiling,
        );
        sync_cube();
        for offset in 0..depth {
            let mut line = Sequence::<f32>::new();
            #[unroll]
            for x in 0..4usize {
                line.push(f32::cast_from(
                    right_shared[offset * right_stride + column + x * quarter],
                ));
            }
            #[unroll]
            for y in 0..4usize {
                let factor =
                    f32::cast_from(left_shared[(row + y) * row_stride + offset * step_stride]);
                #[unroll]
                for x in 0..4usize {
                    sums[y * 4 + x] += factor * line[x];
                }
            }
        }
        sync_cube();
    }
    #[unroll]
    for index in 0..16usize {
        let (y, x) = (tile.row + row + index / 4, tile.column + column + index % 4 * quarter);
        write(
            sums[index],
            accumulated,
            result,
            result_at(tile.split, y, x, extent, product),
            product,
        );
    }
}

#[cube(launch)]
pub(super) fn matmul_on_tensor_cores<F: Float, N: Size>(
    left: &[Vector<f32, N>],
    right: &[Vector<f32, N>],
    accumulated: &[f32],
    result: &mut [f32],
    extent: &Extent,
    #[comptime] product: Product,
    #[comptime] tiling: Tiling,
    #[define(F)] _factors: ElemType,
) {
    let tile = own_tile(extent, product, tiling);
    if tile.split >= extent.splits {
        terminate!();
    }
    let (depth, right_stride) = (comptime![tiling.depth], comptime![tiling.right_stride()]);
    let (row_stride, step_stride) = (
        comptime![tiling.left_strides(product.role)[0]],
        comptime![tiling.left_strides(product.role)[1]],
    );
    let layout =
        comptime![if step_stride == 1 { MatrixLayout::RowMajor } else { MatrixLayout::ColMajor }];
    let (side, left_length) = (comptime![tiling.fragment], comptime![tiling.left_length()]);
    let (across, lanes) = (comptime![tiling.columns / side], comptime![tiling.threads / SUBGROUPS]);
    let mut left_shared = Shared::<[F]>::new_aligned_slice(left_length, 32usize);
    let mut right_shared =
        Shared::<[F]>::new_aligned_slice(comptime![depth * right_stride], 32usize);
    let mut staging =
        Shared::<[f32]>::new_aligned_slice(comptime![SUBGROUPS * side * side], 32usize);
    let subgroup = PLANE_POS as usize;
    let mut sums = Sequence::<Matrix<f32>>::new();
    #[unroll]
    for _ in 0..2 * across {
        sums.push(Matrix::<f32>::from_value(
            MatrixIdent::Accumulator,
            side,
            side,
            side,
            MatrixLayout::Undefined,
            0.0f32,
        ));
    }
    let (start, end) = steps(tile.split, extent, product);
    for step in range_stepped(start, end, depth) {
        stage::<F, N>(
            left,
            right,
            &mut left_shared,
            &mut right_shared,
            &tile,
            step,
            end,
            extent,
            product,
            tiling,
        );
        sync_cube();
        #[unroll]
        for half in 0..2usize {
            let mut lefts = Sequence::<Matrix<F>>::new();
            #[unroll]
            for y in 0..2usize {
                let at = ((2 * subgroup + y) * row_stride + half * step_stride) * side;
                let stride = comptime![row_stride.max(step_stride) as u32];
                lefts.push(Matrix::<F>::from_slice(
                    MatrixIdent::A,
                    side,
                    side,
                    side,
                    layout,
                    &left_shared[at..left_length],
                    stride,
                ));
            }
            #[unroll]
            for x in 0..across {
                let shared = &right_shared[(half * right_stride + x) * side..depth * right_stride];
                let stride = comptime![right_stride as u32];
                let right = Matrix::<F>::from_slice(
                    MatrixIdent::B,
                    side,
                    side,
                    side,
                    MatrixLayout::RowMajor,
                    shared,
                    stride,
                );
                #[unroll]
                for y in 0..2usize {
                    let sum = &sums[comptime![y * across + x]];
                    cmma::execute(&lefts[y], &right, sum, sum);
                }
            }
        }
        sync_cube();
    }
    // A fragment's layout in the registers is unspecified, so each leaves through a staging buffer.
    let (area, place) = (comptime![side * side], subgroup * side * side);
    #[unroll]
    for index in 0..2 * across {
        cmma::store(
            &mut staging[place..place + area],
            &sums[index],
            comptime![side as u32],
            MatrixLayout::RowMajor,
        );
        sync_cube();
        for at in range_stepped(UNIT_POS_PLANE as usize, area, lanes) {
            let y = tile.row + (2 * subgroup + index / across) * side + at / side;
            let x = tile.column + index % across * side + at % side;
            write(
                staging[place + at],
                accumulated,
                result,
                result_at(tile.split, y, x, extent, product),
                product,
            );
        }
        sync_cube();
    }
}
