//! A quotient of two norms that stays finite.

use burn::tensor::Tensor;

/// `above / below`, or 0 where `below` is too small for its square, from which a norm comes, to
/// have been an f32.
pub(super) fn ratio(above: Tensor<1>, below: Tensor<1>) -> Tensor<1> {
    const LEAST: f64 = 1e-18;
    (above / below.clone().clamp_min(LEAST)).mask_fill(below.lower_scalar(LEAST), 0.0)
}
