//! Does an adaptive λ help, as the paper's §7.1 hopes? FSFP with its gradient held at a set share
//! of the cross-entropy's. Both are taken at the logits, which needs no second backward pass.

use burn::tensor::Tensor;
use flatlab_kernels::vector::norm;

use super::ratio::ratio;
use crate::method::definition::Method;
use crate::method::fsfp::{penalty, weighted};
use crate::step::{Pass, Step};

pub(in crate::method) const ADAPTIVE: Method =
    Method::new("fsfp-adaptive", &["noise", "trials"], |step| weighted(step, penalty, weigh));

/// λ‖∇R_flat‖ / ‖∇cross-entropy‖.
const SHARE: f64 = 0.05;
/// λ is 0 for the first 2% of the steps.
const WARM_UP_PARTS: u64 = 50;

/// Both norms are known before the backward pass, so each step's λ meets the share exactly.
fn weigh(step: &mut Step<'_>, pass: &Pass, gradient: Tensor<2>) -> (Tensor<2>, f64) {
    let share = if step.number * WARM_UP_PARTS < step.total { 0.0 } else { SHARE };
    let lambda = ratio(norm(pass.grad_logits.clone()) * share, norm(gradient.clone()));
    step.tally.add_mean("lambda", lambda.clone(), 1);
    (gradient * lambda.unsqueeze(), 1.0)
}
