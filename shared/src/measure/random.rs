//! The FSFP paper's Algorithms 2–4: the worst rise of the loss over random perturbations.

use super::vector::{length, moved, set_length};
use super::{Landscape, Measure, Outcome, Settings, Sharpness};
use crate::Result;
use crate::random::{Purpose, Stream};

const SETTINGS: &[&str] = &["samples", "radius", "seed"];

/// Every parameter gets N(0, radius²).
pub(super) const ABSOLUTE: Measure = Measure {
    name: "absolute",
    settings: SETTINGS,
    cost: |settings| settings.samples,
    take: |landscape, settings| Box::pin(worst_rise(landscape, settings, false)),
};

/// Every tensor moves by radius × its own norm, and the rise is relative to the loss.
pub(super) const NORMALIZED: Measure = Measure {
    name: "normalized",
    take: |landscape, settings| Box::pin(worst_rise(landscape, settings, true)),
    ..ABSOLUTE
};

/// The standard normal draws of perturbation `number`. They serve every radius and both measures.
pub(super) fn weight_noise(seed: u64, number: usize, count: usize) -> Vec<f32> {
    Stream::new(seed, Purpose::WeightNoise, number as u64).normals(count)
}

async fn worst_rise(
    landscape: &Landscape<'_>,
    settings: &Settings,
    normalized: bool,
) -> Result<Outcome> {
    let (weights, base) = (landscape.weights(), landscape.scores().nll);
    let tensors = landscape.blueprint.parameters.iter().filter(|_| normalized);
    let norms: Vec<_> =
        tensors.map(|it| (it.range.clone(), length(&weights[it.range.clone()]))).collect();
    let mut losses = Vec::with_capacity(settings.samples);
    for number in 0..settings.samples {
        let mut noise = weight_noise(settings.seed, number, weights.len());
        norms.iter().for_each(|(tensor, norm)| set_length(&mut noise[tensor.clone()], *norm));
        losses.push(landscape.loss_at(&moved(weights, settings.radius, &noise)).await?);
    }
    Ok(Outcome::Sharpness(Sharpness::of(losses, base, if normalized { base } else { 1.0 })))
}
