//! Sharpness-aware minimisation (Foret et al. 2021): descend the gradient found a short way uphill.

use burn::tensor::Tensor;
use flatlab_kernels::vector::norm;

use super::definition::Method;
use crate::step::Step;

pub(super) const SETTINGS: &[&str] = &["rho", "sam-batch"];

pub(super) const SAM: Method =
    Method::new("sam", SETTINGS, |step| step.mean_over_parts(step.recipe.sam_batch, gradient))
        .with_passes(2);

/// The gradient at w + ρ g/‖g‖, with one norm over all parameters.
fn gradient(step: &mut Step<'_>) -> Tensor<1> {
    let pass = step.forward();
    let uphill = with_length(step.recipe.rho, step.backward(pass));
    let pass = step.forward_displaced(uphill);
    step.backward(pass)
}

/// `direction` scaled to `length`. A zero vector stays zero.
pub(super) fn with_length(length: f64, direction: Tensor<1>) -> Tensor<1> {
    let factor = (norm(direction.clone()) + 1e-12).recip() * length;
    direction * factor
}
