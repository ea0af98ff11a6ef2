//! Adaptive sharpness (Kwon et al. 2021): the worst rise of the loss when each weight may move by
//! radius × its own size. Rescaling a neuron rescales that box with it, so the value stays.

use super::landscape::GRADIENT_COST;
use super::{Landscape, Measure, Outcome, Settings, Sharpness};
use crate::Result;

const STEPS: usize = 20;

pub(super) const ADAPTIVE: Measure = Measure {
    name: "adaptive",
    settings: &["radius"],
    cost: |_| STEPS * GRADIENT_COST + 1,
    take: |landscape, settings| Box::pin(ascend(landscape, settings)),
};

/// Projected ascent along the gradient's signs. The first step reaches a corner of the box, and
/// each later one is shorter.
async fn ascend(landscape: &Landscape<'_>, settings: &Settings) -> Result<Outcome> {
    let centre = landscape.weights();
    let (mut weights, mut losses) = (centre.to_vec(), Vec::with_capacity(STEPS));
    let (_, mut gradient) = landscape.gradient_at(centre).await?;
    for left in (1..=STEPS).rev() {
        for ((weight, centre), slope) in weights.iter_mut().zip(centre).zip(&gradient) {
            let reach = settings.radius as f32 * centre.abs();
            let sign = f32::from(*slope > 0.0) - f32::from(*slope < 0.0);
            let stepped = *weight + sign * reach * left as f32 / STEPS as f32;
            *weight = stepped.max(centre - reach).min(centre + reach);
        }
        let loss;
        (loss, gradient) = match left {
            1 => (landscape.loss_at(&weights).await?, Vec::new()),
            _ => landscape.gradient_at(&weights).await?,
        };
        losses.push(loss);
    }
    Ok(Outcome::Sharpness(Sharpness::of(losses, landscape.scores().nll, 1.0)))
}
