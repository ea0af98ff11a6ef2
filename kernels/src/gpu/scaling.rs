//! The GPU twins of unscaling a gradient and of adjusting the loss scale.

use burn::tensor::Tensor as BurnTensor;
use cubecl::prelude::*;

use super::primitive::{raw, wrapped};
use super::reduce::is_spoilt;
use super::reduce::strided_sum;
use super::{THREADS, WORKGROUP_SIZE, buffer, empty, workgroup_sum, workgroups};

/// The gradient, and for each workgroup the overflows that it has met.
pub(crate) fn unscale(
    gradient: BurnTensor<1>,
    scale: BurnTensor<1>,
    earlier: Option<BurnTensor<1>>,
) -> [BurnTensor<1>; 2] {
    let ([length], [gradient, scale]) = (gradient.dims(), [gradient, scale].map(raw));
    let (groups, earlier) = (length.min(THREADS).div_ceil(WORKGROUP_SIZE), earlier.map(raw));
    let results = [length, groups].map(|length| empty(&gradient, [length]));
    let (count, dim) = workgroups(&gradient, groups, WORKGROUP_SIZE);
    let [unscaled, overflows] = results.each_ref().map(buffer);
    unscale_gradient::launch(
        &gradient.client,
        count,
        dim,
        buffer(&gradient),
        buffer(&scale),
        buffer(earlier.as_ref().unwrap_or(&scale)),
        unscaled,
        overflows,
        groups,
        earlier.is_some(),
    );
    results.map(wrapped)
}

/// The new scale and counts, and whether the step is skipped.
pub(crate) fn adjust(
    state: [BurnTensor<1>; 2],
    overflows: BurnTensor<1>,
    steps_to_double: f32,
    [least, most]: [f32; 2],
) -> [BurnTensor<1>; 3] {
    let ([scale, counts], overflows) = (state.map(raw), raw(overflows));
    let results = [1, 2, 1].map(|length| empty(&scale, [length]));
    let (count, dim) = workgroups(&scale, 1, WORKGROUP_SIZE);
    let [new_scale, new_counts, skip] = results.each_ref().map(buffer);
    adjust_scale::launch(
        &scale.client,
        count,
        dim,
        buffer(&overflows),
        buffer(&scale),
        buffer(&counts),
        new_scale,
        new_counts,
        skip,
        steps_to_double,
        least,
        most,
    );
    results.map(wrapped)
}

#[cube(launch)]
fn unscale_gradient(
    gradient: &[f32],
    scale: &[f32],
    earlier: &[f32],
    unscaled: &mut [f32],
    overflows: &mut [f32],
    groups: usize,
    #[comptime] has_earlier: bool,
) {
    if CUBE_POS >= groups {
        terminate!();
    }
    let (divisor, first) = (scale[0], CUBE_POS * WORKGROUP_SIZE + UNIT_POS as usize);
    let mut spoilt = 0.0f32;
    for at in range_stepped(first, gradient.len(), groups * WORKGROUP_SIZE) {
        let value = gradient[at];
        let quotient = value / divisor;
        unscaled[at] = quotient;
        spoilt += select(is_spoilt(value) || is_spoilt(quotient), 1.0f32, 0.0f32);
    }
    let mut total = workgroup_sum(spoilt);
    if has_earlier {
        total += earlier[CUBE_POS];
    }
    if UNIT_POS == 0 {
        overflows[CUBE_POS] = total;
    }
}

#[cube(launch)]
fn adjust_scale(
    overflows: &[f32],
    scale: &[f32],
    counts: &[f32],
    new_scale: &mut [f32],
    new_counts: &mut [f32],
    skip: &mut [f32],
    steps_to_double: f32,
    least: f32,
    most: f32,
) {
    let overflowed = strided_sum(overflows, 0usize, 1usize) > 0.0f32;
    if UNIT_POS == 0 {
        let clean_steps = select(overflowed, 0.0f32, counts[0] + 1.0f32);
        let grows = clean_steps >= steps_to_double;
        let factor = select(overflowed, 0.5f32, select(grows, 2.0f32, 1.0f32));
        let skipped = select(overflowed, 1.0f32, 0.0f32);
        new_scale[0] = (scale[0] * factor).max(least).min(most);
        new_counts[0] = select(grows, 0.0f32, clean_steps);
        new_counts[1] = counts[1] + skipped;
        skip[0] = skipped;
    }
}
