//! Plain stochastic gradient descent on the cross-entropy: the baseline.

use burn::tensor::Tensor;

use super::definition::Method;
use crate::step::Step;

pub(super) const SGD: Method = Method::new("sgd", &[], gradient);

fn gradient(step: &mut Step<'_>) -> Tensor<1> {
    let pass = step.forward();
    step.backward(pass)
}
