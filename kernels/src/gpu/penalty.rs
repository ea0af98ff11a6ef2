//! The GPU twins of choosing a trial, of its largest correlation, and of adding that to the loss.

use burn::tensor::Tensor as BurnTensor;
use cubecl::prelude::*;

use super::primitive::{raw, wrapped};
use super::reduce::strided_sum;
use super::reduce::{Extreme, place_of, totals};
use super::{WORKGROUP_SIZE, buffer, empty, part, workgroup_sum, workgroups};

/// The trial's noise; then the flips in all, and whether it tied.
pub(crate) fn select_trial(
    noise: BurnTensor<3>,
    flips: BurnTensor<1>,
) -> (BurnTensor<2>, [BurnTensor<1>; 2]) {
    let [trials, rows, classes] = noise.dims();
    let (noise, flips, length) = (raw(noise), raw(flips), rows * classes);
    let (chosen, figures) = (empty(&noise, [rows, classes]), [(); 2].map(|()| empty(&noise, [1])));
    let (count, dim) = workgroups(&noise, length.div_ceil(WORKGROUP_SIZE), WORKGROUP_SIZE);
    let [total, tied] = figures.each_ref().map(buffer);
    let [from, counts, to] = [part(&noise, length), buffer(&flips), buffer(&chosen)];
    copy_trial::launch(&noise.client, count, dim, from, counts, to, total, tied, trials, length);
    (wrapped(chosen), figures.map(wrapped))
}

pub(crate) fn largest_correlation(
    probabilities: BurnTensor<2>,
    noise: BurnTensor<2>,
) -> (BurnTensor<1>, BurnTensor<2>) {
    let shape @ [rows, classes] = probabilities.dims();
    let [probabilities, noise] = [probabilities, noise.expand(shape)].map(raw);
    let (client, correlations) = (&noise.client, empty(&noise, [classes]));
    let (count, dim) = workgroups(&noise, classes, WORKGROUP_SIZE);
    let [left, right, to] = [&probabilities, &noise, &correlations].map(buffer);
    correlate::launch(client, count, dim, left, right, to, rows, classes);

    let (largest, gradient) = (empty(&noise, [1]), empty(&noise, shape));
    let (count, dim) = workgroups(&noise, rows, WORKGROUP_SIZE);
    correlation_gradient::launch(
        client,
        count,
        dim,
        buffer(&probabilities),
        part(&noise, rows),
        buffer(&correlations),
        buffer(&largest),
        buffer(&gradient),
        rows,
        classes,
    );
    (wrapped(largest), wrapped(gradient))
}

pub(crate) fn add_scaled(
    base: BurnTensor<2>,
    extra: BurnTensor<2>,
    factor: f32,
) -> (BurnTensor<2>, [BurnTensor<1>; 2]) {
    let (shape @ [rows, classes], [base, extra]) = (base.dims(), [base, extra].map(raw));
    let (sum, squares) = (empty(&base, shape), empty(&base, [rows, 2]));
    let (count, dim) = workgroups(&base, rows, WORKGROUP_SIZE);
    let [left, right, to, pairs] = [&base, &extra, &sum, &squares].map(buffer);
    add_scaled_rows::launch(
        &base.client,
        count,
        dim,
        left,
        right,
        to,
        pairs,
        factor,
        rows,
        classes,
    );
    (wrapped(sum), totals(&squares, true).map(wrapped))
}

/// Every workgroup finds the trial, and the first also sums up.
#[cube(launch)]
fn copy_trial(
    noise: &[f32],
    flips: &[f32],
    chosen: &mut [f32],
    total: &mut [f32],
    tied: &mut [f32],
    trials: usize,
    length: usize,
) {
    let trial = place_of(flips, 0usize, trials, Extreme::Least);
    let at = CUBE_POS * WORKGROUP_SIZE + UNIT_POS as usize;
    if at < length {
        chosen[at] = noise[trial * length + at];
    }
    if CUBE_POS > 0 {
        terminate!();
    }
    let mut equals = 0.0f32;
    for other in range_stepped(UNIT_POS as usize, trials, WORKGROUP_SIZE) {
        equals += select(flips[other] == flips[trial], 1.0f32, 0.0f32);
    }
    let (all_equals, sum) = (workgroup_sum(equals), strided_sum(flips, 0usize, 1usize));
    if UNIT_POS == 0 {
        total[0] = sum;
        tied[0] = select(all_equals > 1.0f32, 1.0f32, 0.0f32);
    }
}

/// A workgroup for each class.
#[cube(launch)]
fn correlate(
    probabilities: &[f32],
    noise: &[f32],
    correlations: &mut [f32],
    rows: usize,
    classes: usize,
) {
    if CUBE_POS >= classes {
        terminate!();
    }
    let mut products = 0.0f32;
    for row in range_stepped(UNIT_POS as usize, rows, WORKGROUP_SIZE) {
        let at = row * classes + CUBE_POS;
        products += noise[at] * probabilities[at];
    }
    let sum = workgroup_sum(products);
    if UNIT_POS == 0 {
        correlations[CUBE_POS] = sum / f32::cast_from(rows);
    }
}

/// A workgroup for each row.
#[cube(launch)]
fn correlation_gradient(
    probabilities: &[f32],
    noise: &[f32],
    correlations: &[f32],
    largest: &mut [f32],
    gradient: &mut [f32],
    rows: usize,
    classes: usize,
) {
    if CUBE_POS >= rows {
        terminate!();
    }
    let worst = place_of(correlations, 0usize, classes, Extreme::LargestMagnitude);
    let (start, signed) = (CUBE_POS * classes, correlations[worst]);
    let sign = select(signed > 0.0f32, 1.0f32, 0.0f32) - select(signed < 0.0f32, 1.0f32, 0.0f32);
    let factor = noise[start + worst] * probabilities[start + worst] * sign / f32::cast_from(rows);
    for class in range_stepped(UNIT_POS as usize, classes, WORKGROUP_SIZE) {
        let mark = select(class == worst, 1.0f32, 0.0f32);
        gradient[start + class] = factor * (mark - probabilities[start + class]);
    }
    if CUBE_POS == 0 && UNIT_POS == 0 {
        largest[0] = signed.abs();
    }
}

/// A workgroup for each row, which leaves the sums of both terms' `squares`.
#[cube(launch)]
fn add_scaled_rows(
    base: &[f32],
    extra: &[f32],
    sum: &mut [f32],
    squares: &mut [f32],
    factor: f32,
    rows: usize,
    classes: usize,
) {
    if CUBE_POS >= rows {
        terminate!();
    }
    let mut of_base = 0.0f32;
    let mut of_extra = 0.0f32;
    for class in range_stepped(UNIT_POS as usize, classes, WORKGROUP_SIZE) {
        let at = CUBE_POS * classes + class;
        let (left, right) = (base[at], extra[at] * factor);
        sum[at] = left + right;
        of_base += left * left;
        of_extra += right * right;
    }
    let (first, second) = (workgroup_sum(of_base), workgroup_sum(of_extra));
    if UNIT_POS == 0 {
        squares[2 * CUBE_POS] = first;
        squares[2 * CUBE_POS + 1] = second;
    }
}
