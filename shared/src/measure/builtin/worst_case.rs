//! The sharpness that SAM minimises (Foret et al. 2021): the worst rise of the loss within a Euclidean
//! ball around all the weights together.

use crate::Result;
use crate::measure::definition::Measure;
use crate::measure::objective::{GRADIENT_COST, Objective};
use crate::measure::outcome::{Outcome, Sharpness};
use crate::measure::settings::Settings;
use crate::measure::vector::{add_scaled, l2_norm, set_norm, weight_noise};

const STEPS: usize = 20;
/// The first step's length, in radii. One far past the ball ends almost along the gradient, and so
/// closes in on the sharpest direction as fast as power iteration.
const REACH: f64 = 4.0;

pub(super) const WORST_CASE: Measure = Measure {
    name: "worst-case",
    settings: &["radius"],
    is_drawn: true,
    how: |settings| format!("the worst of {STEPS} at radius {}", settings.radius),
    cost: |_| STEPS * GRADIENT_COST + 1,
    take: |objective, settings| Box::pin(ascend(objective, settings.radius)),
};

/// Projected ascent along the gradient. The first step is SAM's own, and each later one is shorter.
async fn ascend(objective: &dyn Objective, radius: f64) -> Result<Outcome> {
    let centre = objective.weights();
    let (mut offset, mut losses) = (vec![0.0; centre.len()], Vec::with_capacity(STEPS));
    let (_, mut gradient) = objective.gradient_at(centre).await?;
    if l2_norm(&gradient) == 0.0 {
        gradient = weight_noise(Settings::default().seed, 0, centre.len());
    }
    for left in (1..=STEPS).rev() {
        set_norm(&mut gradient, REACH * radius * (left as f64 / STEPS as f64).powi(2));
        offset = add_scaled(&offset, 1.0, &gradient);
        if l2_norm(&offset) > radius {
            set_norm(&mut offset, radius);
        }
        let weights = add_scaled(centre, 1.0, &offset);
        let loss;
        (loss, gradient) = match left {
            1 => (objective.loss_at(&weights).await?, Vec::new()),
            _ => objective.gradient_at(&weights).await?,
        };
        losses.push(loss);
    }
    Ok(Outcome::Sharpness(Sharpness::of(losses, objective.loss(), 1.0)))
}
