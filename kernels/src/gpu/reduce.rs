//! What the small kernels share: a workgroup's search for an extreme, and totals over rows.

use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{WORKGROUP_SIZE, buffer, empty, workgroup_sum, workgroups};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Extreme {
    Largest,
    Least,
    LargestMagnitude,
}

#[cube]
fn rank(value: f32, #[comptime] extreme: Extreme) -> f32 {
    if comptime![extreme == Extreme::Largest] {
        value
    } else if comptime![extreme == Extreme::Least] {
        -value
    } else {
        value.abs()
    }
}

/// Which of that many `values`, counted from `start`, is the first at the `extreme`. Every thread of
/// the workgroup must call this.
#[cube]
pub(super) fn place_of(
    values: &[f32],
    start: usize,
    count: usize,
    #[comptime] extreme: Extreme,
) -> usize {
    let own = UNIT_POS as usize;
    let mut best = rank(values[start], extreme);
    let mut place = 0usize;
    for at in range_stepped(own, count, WORKGROUP_SIZE) {
        let value = rank(values[start + at], extreme);
        if value > best {
            best = value;
            place = at;
        }
    }
    let mut bests = Shared::<[f32]>::new_slice(WORKGROUP_SIZE);
    let mut places = Shared::<[u32]>::new_slice(WORKGROUP_SIZE);
    bests[own] = best;
    places[own] = place as u32;
    sync_cube();
    for other in 0..WORKGROUP_SIZE {
        let (value, at) = (bests[other], places[other] as usize);
        if value > best || (value == best && at < place) {
            best = value;
            place = at;
        }
    }
    place
}

/// Whether a value is infinite or NaN. A driver may assume that neither is, but it cannot so fold
/// away a test of the bits.
#[cube]
pub(super) fn is_spoilt(value: f32) -> bool {
    (u32::reinterpret(value) & 0x7F80_0000u32) == 0x7F80_0000u32
}

/// The sums of the two columns of `pairs`, or their square `roots`.
pub(super) fn totals(pairs: &CubeTensor, roots: bool) -> [CubeTensor; 2] {
    let totals = [(); 2].map(|()| empty(pairs, [1]));
    let (count, dim) = workgroups(pairs, 1, WORKGROUP_SIZE);
    let [first, second] = totals.each_ref().map(buffer);
    sum_pairs::launch(&pairs.client, count, dim, buffer(pairs), first, second, roots);
    totals
}

#[cube(launch)]
fn sum_pairs(pairs: &[f32], first: &mut [f32], second: &mut [f32], #[comptime] roots: bool) {
    let (left, right) = (strided_sum(pairs, 0usize, 2usize), strided_sum(pairs, 1usize, 2usize));
    if UNIT_POS == 0 {
        first[0] = if roots { left.sqrt() } else { left };
        second[0] = if roots { right.sqrt() } else { right };
    }
}

/// The workgroup's sum of every `stride`th of the `values`, from `first` on.
#[cube]
pub(super) fn strided_sum(values: &[f32], first: usize, stride: usize) -> f32 {
    let mut sum = 0.0f32;
    for at in
        range_stepped(first + UNIT_POS as usize * stride, values.len(), WORKGROUP_SIZE * stride)
    {
        sum += values[at];
    }
    workgroup_sum(sum)
}
