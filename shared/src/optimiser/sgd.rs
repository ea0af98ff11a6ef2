//! `torch.optim.SGD`: momentum without dampening, and weight decay added to the gradient.

use burn::tensor::Tensor;
use flatlab_kernels::vector::{SgdOptions, sgd_step};

use super::definition::{Optimiser, Update};

/// Stochastic gradient descent with heavy-ball momentum.
pub const SGD: Optimiser =
    Optimiser { hyperparameters: &[], state: &[VELOCITY], update: |given| update(given, false) };
/// The same with Nesterov's.
pub const NESTEROV: Optimiser = Optimiser { update: |given| update(given, true), ..SGD };

const VELOCITY: &str = "velocity";

fn update(
    Update { weights, gradient, recipe, lr, state, skip }: Update<'_>,
    nesterov: bool,
) -> Tensor<1> {
    let [lr, momentum, weight_decay] =
        [lr, recipe.momentum, recipe.weight_decay].map(|it| it as f32);
    let options = SgdOptions { lr, momentum, weight_decay, nesterov };
    let [weights, velocity] = sgd_step([weights, state.take(VELOCITY)], gradient, skip, options);
    state.put(VELOCITY, velocity);
    weights
}
