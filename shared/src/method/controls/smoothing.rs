//! Does a cheap standard do as well? Label smoothing (Szegedy et al. 2016), with no probe.

use burn::tensor::Tensor;

use crate::method::definition::Method;
use crate::step::Step;
use crate::step::batch::smoothed;

pub(in crate::method) const SMOOTHING: Method = Method::new("smoothing", &[], gradient);

/// The share of each target that is spread over all classes.
const SHARE: f64 = 0.1;

fn gradient(step: &mut Step<'_>) -> Tensor<1> {
    let mut pass = step.forward();
    pass.grad_logits = grad_logits(pass.probabilities.clone(), pass.targets.clone());
    step.backward(pass)
}

pub(super) fn grad_logits(probabilities: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    let [rows, _] = targets.dims();
    (probabilities - smoothed(targets, SHARE)) / rows as f64
}
