//! The FSFP paper's Algorithms 2–4: the worst rise of the loss over random perturbations.

use crate::Result;
use crate::measure::definition::Measure;
use crate::measure::objective::Objective;
use crate::measure::outcome::{Outcome, Sharpness};
use crate::measure::settings::Settings;
use crate::measure::vector::{add_scaled, l2_norm, set_norm, weight_noise};

/// Every parameter gets N(0, radius²).
pub(super) const ABSOLUTE: Measure = Measure {
    name: "absolute",
    settings: &["samples", "radius", "seed"],
    is_drawn: false,
    how: |settings| format!("the worst of {} at radius {}", settings.samples, settings.radius),
    cost: |settings| settings.samples,
    take: |objective, settings| Box::pin(worst_rise(objective, settings, false)),
};

/// Every tensor moves by radius × its own norm, and the rise is relative to the loss.
pub(super) const NORMALIZED: Measure = Measure {
    name: "normalized",
    take: |objective, settings| Box::pin(worst_rise(objective, settings, true)),
    ..ABSOLUTE
};

async fn worst_rise(
    objective: &dyn Objective,
    settings: &Settings,
    normalized: bool,
) -> Result<Outcome> {
    let (weights, base) = (objective.weights(), objective.loss());
    let tensors = objective.layout().iter().filter(|_| normalized);
    let norms: Vec<_> =
        tensors.map(|it| (it.range.clone(), l2_norm(&weights[it.range.clone()]))).collect();
    let mut losses = Vec::with_capacity(settings.samples);
    for number in 0..settings.samples {
        let mut noise = weight_noise(settings.seed, number, weights.len());
        norms.iter().for_each(|(tensor, norm)| set_norm(&mut noise[tensor.clone()], *norm));
        losses.push(objective.loss_at(&add_scaled(weights, settings.radius, &noise)).await?);
    }
    Ok(Outcome::Sharpness(Sharpness::of(losses, base, if normalized { base } else { 1.0 })))
}
