//! The GPU twins of the norm and the optimiser's update.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{THREADS, WORKGROUP_SIZE, buffer, empty, output, workgroup_sum, workgroups};
use crate::maybe::Maybe;
use crate::vector::{SgdOptions, Vectors};

/// Up to this many values, one workgroup sums them all.
const ONE_WORKGROUP: usize = 1 << 14;

/// For each of that many workgroups, the norm of its share of the `values`.
fn norms(values: &CubeTensor, count: usize) -> CubeTensor {
    let norms = empty(values, [count]);
    let (count, dim) = workgroups(values, count, WORKGROUP_SIZE);
    norms_kernel::launch(&values.client, count, dim, buffer(values), buffer(&norms));
    norms
}

impl Vectors for CubeBackend {
    fn euclidean_norm(values: CubeTensor) -> CubeTensor {
        match values.shape().num_elements().div_ceil(ONE_WORKGROUP) {
            0 | 1 => norms(&values, 1),
            count => norms(&norms(&values, count.min(THREADS / WORKGROUP_SIZE)), 1),
        }
    }

    fn sgd_step(
        weights: CubeTensor,
        velocity: CubeTensor,
        gradient: CubeTensor,
        skip: Maybe<Self>,
        options: SgdOptions,
    ) -> (CubeTensor, CubeTensor) {
        let (new_weights, count, dim) = output(&weights, weights.shape());
        let (new_velocity, skip) = (empty(&weights, weights.shape()), skip.into_option());
        sgd_kernel::launch(
            &weights.client,
            count,
            dim,
            buffer(&weights),
            buffer(&velocity),
            buffer(&gradient),
            buffer(skip.as_ref().unwrap_or(&gradient)),
            buffer(&new_weights),
            buffer(&new_velocity),
            options.lr,
            options.momentum,
            options.weight_decay,
            skip.is_some(),
            options.nesterov,
        );
        (new_weights, new_velocity)
    }
}

#[cube(launch)]
fn norms_kernel(values: &[f32], norms: &mut [f32]) {
    if CUBE_POS >= norms.len() {
        terminate!();
    }
    let mut squares = 0.0f32;
    for at in range_stepped(
        CUBE_POS * WORKGROUP_SIZE + UNIT_POS as usize,
        values.len(),
        norms.len() * WORKGROUP_SIZE,
    ) {
        squares += values[at] * values[at];
    }
    let total = workgroup_sum(squares);
    if UNIT_POS == 0 {
        norms[CUBE_POS] = total.sqrt();
    }
}

#[cube(launch)]
fn sgd_kernel(
    weights: &[f32],
    velocity: &[f32],
    gradient: &[f32],
    skip: &[f32],
    new_weights: &mut [f32],
    new_velocity: &mut [f32],
    lr: f32,
    momentum: f32,
    weight_decay: f32,
    #[comptime] may_skip: bool,
    #[comptime] nesterov: bool,
) {
    if ABSOLUTE_POS >= weights.len() {
        terminate!();
    }
    let (weight, old) = (weights[ABSOLUTE_POS], velocity[ABSOLUTE_POS]);
    let decayed = gradient[ABSOLUTE_POS] + weight * weight_decay;
    let new = decayed + old * momentum;
    let mut step = new;
    if nesterov {
        step = decayed + new * momentum;
    }
    let mut skips = false;
    if may_skip {
        skips = skip[0] == 1.0f32;
    }
    new_velocity[ABSOLUTE_POS] = select(skips, old, new);
    new_weights[ABSOLUTE_POS] = select(skips, weight, weight - step * lr);
}
