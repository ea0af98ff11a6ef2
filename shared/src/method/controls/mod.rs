//! Controls: each takes one ingredient out of FSFP, to ask whether that ingredient is what helps.

pub(super) mod adaptive;
pub(super) mod expected;
pub(super) mod logit_noise;
pub(super) mod random;
pub(super) mod scalar;
pub(super) mod sign;
pub(super) mod smoothing;
#[cfg(test)]
mod tests;
pub(super) mod worst;

use burn::tensor::Tensor;

/// `above / below`, or 0 where `below` is too small for its square, from which a norm comes, to
/// have been an f32.
fn ratio(above: Tensor<1>, below: Tensor<1>) -> Tensor<1> {
    const LEAST: f64 = 1e-18;
    (above / below.clone().clamp_min(LEAST)).mask_fill(below.lower_scalar(LEAST), 0.0)
}
