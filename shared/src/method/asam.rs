//! Adaptive SAM (Kwon et al. 2021): SAM with each weight's step uphill scaled by that weight's size.

use burn::tensor::Tensor;

use super::definition::Method;
use super::sam::{SETTINGS, with_length};
use crate::step::Step;

pub(super) const ASAM: Method =
    Method::new("asam", SETTINGS, |step| step.mean_over_parts(step.recipe.sam_batch, gradient))
        .with_passes(2)
        // The authors' radii for CIFAR-10 and for CIFAR-100.
        .with_defaults(|recipe, classes| recipe.rho = if classes <= 10 { 0.5 } else { 1.0 });

/// The gradient at w + ρ T²g/‖Tg‖, where T is |w| + 0.01 on weights and 1 on biases.
fn gradient(step: &mut Step<'_>) -> Tensor<1> {
    let pass = step.forward();
    let gradient = step.backward(pass);
    let scale = (step.weights.clone().abs() + 0.01).mask_fill(step.biases(), 1.0);
    let uphill = with_length(step.recipe.rho, gradient * scale.clone()) * scale;
    let pass = step.forward_displaced(uphill);
    step.backward(pass)
}
