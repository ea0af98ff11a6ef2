//! Matrix products, one panel of columns at a time.
//!
//! A general library copies both factors into its own layout at every call, which costs as much as
//! the product does when a side is 16 or 64 long. Here the callers write that layout to begin with.

use pulp::Simd;

use super::lanes::{Lanes, prefetch, using};

/// How much of the right factor is used at once: it should stay in the first-level cache.
const DEPTH: usize = 128;

/// The columns in each panel of a matrix with that many: one, two or four registers.
pub(super) fn panel_width<S: Simd>(columns: usize) -> usize {
    let most = if S::F32_LANES == 16 { 4 } else { 2 };
    S::F32_LANES * (1 << columns.div_ceil(S::F32_LANES).trailing_zeros()).min(most)
}

/// The element at (row, column) is `values[row × strides[0] + column × strides[1]]`.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    pub(super) values: &'a [f32],
    pub(super) strides: [usize; 2],
}

/// `depth` rows of `width` values, which start `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct Right<'a> {
    pub(super) values: &'a [f32],
    pub(super) stride: usize,
    pub(super) depth: usize,
    pub(super) width: usize,
}

/// Writes `left × right` over `target`, row by row, or if `adds`, adds it.
pub(super) fn multiply<S: Simd>(simd: S, left: Left, right: Right, target: &mut [f32], adds: bool) {
    using(
        simd,
        #[inline(always)]
        || match (right.width / S::F32_LANES, S::F32_LANES) {
            (4, 16) => by_blocks::<S, 6, 4>(simd, left, right, target, adds),
            (2, 16) => by_blocks::<S, 8, 2>(simd, left, right, target, adds),
            (2, 8) => by_blocks::<S, 6, 2>(simd, left, right, target, adds),
            (2, _) => by_blocks::<S, 4, 2>(simd, left, right, target, adds),
            _ => by_blocks::<S, 8, 1>(simd, left, right, target, adds),
        },
    );
}

#[inline(always)]
fn by_blocks<S: Simd, const ROWS: usize, const REGISTERS: usize>(
    simd: S,
    left: Left,
    right: Right,
    target: &mut [f32],
    adds: bool,
) {
    let width = REGISTERS * S::F32_LANES;
    assert_eq!(right.width, width);
    let rows = target.len() / width;
    for start in (0..right.depth).step_by(DEPTH) {
        let depth = DEPTH.min(right.depth - start);
        let right = Right { values: &right.values[start * right.stride..], depth, ..right };
        let (adds, ahead, mut row) = (adds || start > 0, (depth * width).div_ceil(rows), 0);
        while row < rows {
            let values = &left.values[row * left.strides[0] + start * left.strides[1]..];
            let (left, target) = (Left { values, ..left }, &mut target[row * width..]);
            // A block's own sums, the next block's rows, and a share of the next right factor.
            prefetch(target, 0, ROWS * width);
            if left.strides[1] == 1 {
                (ROWS..2 * ROWS).for_each(|next| prefetch(values, next * left.strides[0], depth));
            }
            if right.stride == width {
                prefetch(right.values, depth * width + row * ahead, ROWS * ahead);
            }
            // Two rows alone would leave the multipliers waiting, so eight go as two fours.
            row += match rows - row {
                8 if ROWS == 6 => block::<S, 4, REGISTERS>(simd, left, right, target, adds),
                rest if rest >= ROWS => {
                    block::<S, ROWS, REGISTERS>(simd, left, right, target, adds)
                }
                4.. => block::<S, 4, REGISTERS>(simd, left, right, target, adds),
                _ => block::<S, 1, REGISTERS>(simd, left, right, target, adds),
            };
        }
    }
}

/// The first `ROWS` rows of the product, summed in registers. Returns `ROWS`.
#[inline(always)]
#[expect(unsafe_code, reason = "the innermost loop of training has no time for bounds checks")]
fn block<S: Simd, const ROWS: usize, const REGISTERS: usize>(
    simd: S,
    left: Left,
    right: Right,
    target: &mut [f32],
    adds: bool,
) -> usize {
    let (lanes, [row_stride, column_stride]) = (S::F32_LANES, left.strides);
    let (width, last) = (REGISTERS * lanes, right.depth - 1);
    assert!((ROWS - 1) * row_stride + last * column_stride < left.values.len());
    assert!(last * right.stride + width <= right.values.len() && ROWS * width <= target.len());
    let mut sums = [[Lanes::splat(simd, 0.0); REGISTERS]; ROWS];
    let (mut column, mut line) = (left.values.as_ptr(), right.values.as_ptr());
    for _ in 0..right.depth {
        let mut parts = [Lanes::splat(simd, 0.0); REGISTERS];
        for (register, part) in parts.iter_mut().enumerate() {
            // SAFETY: the second assertion covers the last register of the last line.
            *part = unsafe { Lanes::load(simd, line.add(register * lanes), lanes) };
        }
        for (row, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the first assertion covers the last row of the last column.
            let factor = unsafe { *column.add(row * row_stride) };
            for register in 0..REGISTERS {
                sums[register] = sums[register].plus(factor, parts[register]);
            }
        }
        (column, line) = (column.wrapping_add(column_stride), line.wrapping_add(right.stride));
    }
    for (index, sum) in sums.as_flattened().iter().enumerate() {
        // SAFETY: the second assertion covers all rows.
        unsafe { sum.store(target.as_mut_ptr().add(index * lanes), lanes, adds) };
    }
    ROWS
}
