//! Adaptive sharpness (Kwon et al. 2021): the worst rise of the loss when each weight may move by
//! radius × its own size. Rescaling a neuron rescales that box with it, so the value stays.

use crate::Result;
use crate::measure::definition::Measure;
use crate::measure::objective::{GRADIENT_COST, Objective};
use crate::measure::outcome::{Outcome, Sharpness};
use crate::measure::settings::Settings;

const STEPS: usize = 20;

pub(super) const ADAPTIVE: Measure = Measure {
    name: "adaptive",
    settings: &["radius"],
    is_drawn: false,
    how: |settings| format!("the worst of {STEPS} at radius {}", settings.radius),
    cost: |_| STEPS * GRADIENT_COST + 1,
    take: |objective, settings| Box::pin(ascend(objective, settings)),
};

/// Projected ascent along the gradient's signs. The first step reaches a corner of the box, and
/// each later one is shorter.
async fn ascend(objective: &dyn Objective, settings: &Settings) -> Result<Outcome> {
    let centre = objective.weights();
    let (mut weights, mut losses) = (centre.to_vec(), Vec::with_capacity(STEPS));
    let (_, mut gradient) = objective.gradient_at(centre).await?;
    for left in (1..=STEPS).rev() {
        for ((weight, centre), gradient) in weights.iter_mut().zip(centre).zip(&gradient) {
            let reach = settings.radius as f32 * centre.abs();
            let sign = f32::from(*gradient > 0.0) - f32::from(*gradient < 0.0);
            let stepped = *weight + sign * reach * left as f32 / STEPS as f32;
            *weight = stepped.max(centre - reach).min(centre + reach);
        }
        let loss;
        (loss, gradient) = match left {
            1 => (objective.loss_at(&weights).await?, Vec::new()),
            _ => objective.gradient_at(&weights).await?,
        };
        losses.push(loss);
    }
    Ok(Outcome::Sharpness(Sharpness::of(losses, objective.loss(), 1.0)))
}
