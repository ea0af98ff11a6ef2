//! The GPU twins of the running averages and sums.

use burn::tensor::Tensor as BurnTensor;
use cubecl::prelude::*;

use super::primitive::{raw, wrapped};
use super::reduce::is_spoilt;
use super::{buffer, empty, grid, workgroups};

/// The most terms that one launch binds.
const TERMS: usize = 12;
/// Beside them it binds the old sums, the new ones and the guard.
const OTHER_BINDINGS: usize = 3;

pub(crate) fn blend(
    running: [BurnTensor<1>; 2],
    latest: [BurnTensor<1>; 2],
    shares: [f32; 2],
    skip: Option<BurnTensor<1>>,
) -> [BurnTensor<1>; 2] {
    let ([length], skip) = (running[0].dims(), skip.map(raw));
    let [running, latest] = [running, latest].map(|pair| pair.map(raw));
    let like = &running[0];
    let (results, (count, dim)) = ([(); 2].map(|()| empty(like, [length])), grid(like, length));
    let [[old0, old1], [latest0, latest1], [new0, new1]] =
        [&running, &latest, &results].map(|pair| pair.each_ref().map(buffer));
    blend_averages::launch(
        &like.client,
        count,
        dim,
        old0,
        old1,
        latest0,
        latest1,
        buffer(skip.as_ref().unwrap_or(like)),
        new0,
        new1,
        shares[0],
        shares[1],
        skip.is_some(),
    );
    results.map(wrapped)
}

/// Adds one of the `counts` to each sum, and each of the `terms` to the sum at its place.
pub(crate) fn add_terms(
    sums: BurnTensor<1>,
    mut counts: Vec<f32>,
    terms: Vec<(usize, BurnTensor<1>)>,
    guard: Option<BurnTensor<1>>,
) -> BurnTensor<1> {
    let (mut sums, guard) = (raw(sums), guard.map(raw));
    let bindings = sums.client.properties().hardware.max_bindings as usize;
    let each = bindings.saturating_sub(OTHER_BINDINGS).clamp(1, TERMS);
    for launch in 0..terms.len().div_ceil(each).max(1) {
        let terms = terms.iter().skip(launch * each).take(each);
        let (new, (count, dim)) = (empty(&sums, [counts.len()]), workgroups(&sums, 1, 1));
        add_to_sums::launch(
            &sums.client,
            count,
            dim,
            buffer(&sums),
            buffer(guard.as_ref().unwrap_or(&sums)),
            terms.clone().map(|(_, term)| buffer(&raw(term.clone()))).collect(),
            buffer(&new),
            counts.iter_mut().map(std::mem::take).collect(),
            terms.map(|&(place, _)| place).collect(),
            guard.is_some(),
        );
        sums = new;
    }
    wrapped(sums)
}

#[cube(launch)]
fn blend_averages(
    old0: &[f32],
    old1: &[f32],
    latest0: &[f32],
    latest1: &[f32],
    skip: &[f32],
    new0: &mut [f32],
    new1: &mut [f32],
    kept: f32,
    taken: f32,
    #[comptime] may_skip: bool,
) {
    let at = ABSOLUTE_POS;
    if at >= old0.len() {
        terminate!();
    }
    let mut skips = false;
    if may_skip {
        skips = skip[0] == 1.0f32;
    }
    new0[at] = select(skips, old0[at], old0[at] * kept + latest0[at] * taken);
    new1[at] = select(skips, old1[at], old1[at] * kept + latest1[at] * taken);
}

/// One thread does it all.
#[cube(launch)]
fn add_to_sums(
    old: &[f32],
    guard: &[f32],
    terms: Sequence<Box<[f32]>>,
    new: &mut [f32],
    counts: Sequence<f32>,
    places: Sequence<usize>,
    #[comptime] is_guarded: bool,
) {
    let mut skips = false;
    if is_guarded {
        skips = is_spoilt(guard[0]);
    }
    #[unroll]
    for at in 0..counts.len() {
        new[at] = old[at] + select(skips, 0.0f32, counts[at]);
    }
    #[unroll]
    for at in 0..terms.len() {
        new[places[at]] += select(skips, 0.0f32, terms[at][0]);
    }
}
