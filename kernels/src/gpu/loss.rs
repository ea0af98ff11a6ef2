//! The GPU twin of the cross-entropy, in two launches.

use burn::tensor::{DType, Int, Tensor as BurnTensor};
use burn_cubecl::CubeBackend;
use cubecl::prelude::*;

use super::primitive::{raw, wrapped};
use super::reduce::{Extreme, place_of, totals};
use super::{WORKGROUP_SIZE, buffer, empty, workgroup_sum, workgroups};

/// The probabilities, targets and gradient; then the loss and the hits.
pub(crate) fn cross_entropy(
    logits: BurnTensor<2>,
    labels: BurnTensor<2, Int>,
) -> ([BurnTensor<2>; 3], [BurnTensor<1>; 2]) {
    let (shape @ [rows, classes], logits) = (logits.dims(), raw(logits));
    let labels = labels.cast(DType::I32).try_into_primitive::<CubeBackend>();
    let labels = labels.expect("the labels are with the logits");
    let (results, scores) = ([(); 3].map(|()| empty(&logits, shape)), empty(&logits, [rows, 2]));
    let [probabilities, targets, gradient] = results.each_ref().map(buffer);
    let (count, dim) = workgroups(&logits, rows, WORKGROUP_SIZE);
    cross_entropy_rows::launch(
        &logits.client,
        count,
        dim,
        buffer(&logits),
        buffer(&labels),
        probabilities,
        targets,
        gradient,
        buffer(&scores),
        rows,
        classes,
    );
    (results.map(wrapped), totals(&scores, false).map(wrapped))
}

/// A workgroup for each row, whose `scores` are its loss, and 1 if it is right.
#[cube(launch)]
fn cross_entropy_rows(
    logits: &[f32],
    labels: &[i32],
    probabilities: &mut [f32],
    targets: &mut [f32],
    gradient: &mut [f32],
    scores: &mut [f32],
    rows: usize,
    classes: usize,
) {
    if CUBE_POS >= rows {
        terminate!();
    }
    let (start, label) = (CUBE_POS * classes, usize::cast_from(labels[CUBE_POS]));
    let top = place_of(logits, start, classes, Extreme::Largest);
    let highest = logits[start + top];
    let mut odds = 0.0f32;
    for class in range_stepped(UNIT_POS as usize, classes, WORKGROUP_SIZE) {
        odds += (logits[start + class] - highest).exp();
    }
    let total = workgroup_sum(odds);
    for class in range_stepped(UNIT_POS as usize, classes, WORKGROUP_SIZE) {
        let probability = (logits[start + class] - highest).exp() / total;
        let target = select(class == label, 1.0f32, 0.0f32);
        probabilities[start + class] = probability;
        targets[start + class] = target;
        gradient[start + class] = (probability - target) / f32::cast_from(rows);
    }
    if UNIT_POS == 0 {
        scores[2 * CUBE_POS] = total.ln() - (logits[start + label] - highest);
        scores[2 * CUBE_POS + 1] = select(top == label, 1.0f32, 0.0f32);
    }
}
