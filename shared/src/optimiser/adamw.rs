//! `torch.optim.AdamW` (Loshchilov and Hutter 2019), with the recipe's momentum as β₁.

use burn::tensor::Tensor;
use flatlab_kernels::running::unless_skipped;

use super::definition::{Optimiser, Update};

/// Adam with decoupled weight decay.
pub const ADAMW: Optimiser = Optimiser { hyperparameters: &[], state: &STATE, update };

/// The last two are the bias corrections 1 − βᵗ. As running averages of 1, they stay in step with the
/// moments when a step is skipped, which only the device knows.
const STATE: [&str; 4] = ["exp_avg", "exp_avg_sq", "scalar.correction1", "scalar.correction2"];
const BETA_2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

fn update(Update { weights, gradient, recipe, lr, state, skip }: Update<'_>) -> Tensor<1> {
    let mut average = |name: &'static str, beta: f64, latest: Tensor<1>| {
        let old = state.take(name);
        let new = old.clone() * beta + latest * (1.0 - beta);
        state.put(name, unless_skipped(new.clone(), old, skip.clone()));
        new
    };
    let one = Tensor::ones([1], &gradient.device());
    let mean = average(STATE[0], recipe.momentum, gradient.clone())
        / average(STATE[2], recipe.momentum, one.clone());
    let square = average(STATE[1], BETA_2, gradient.square()) / average(STATE[3], BETA_2, one);
    let step = mean / (square.sqrt() + EPSILON) + weights.clone() * recipe.weight_decay;
    unless_skipped(weights.clone() - step * lr, weights, skip)
}
