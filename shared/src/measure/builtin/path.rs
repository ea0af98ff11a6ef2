//! The loss along the straight line between two models (Goodfellow et al. 2015), and its barrier
//! (Entezari et al. 2022).

use crate::measure::definition::Measure;
use crate::measure::objective::Objective;
use crate::measure::outcome::{Outcome, Path};
use crate::measure::settings::Settings;
use crate::{Error, Result};

pub(super) const PATH: Measure = Measure {
    name: "path",
    settings: &["points"],
    is_drawn: true,
    how: |settings| format!("above the line between the ends, at {} points", settings.points),
    cost: |settings| settings.points,
    take: |objective, settings| Box::pin(walk(objective, settings)),
};

async fn walk(objective: &dyn Objective, settings: &Settings) -> Result<Outcome> {
    let last = settings.points - 1;
    let offsets: Vec<f64> = (0..=last).map(|point| point as f64 / last as f64).collect();
    let mut losses = Vec::new();
    for &share in &offsets {
        let refusal = || Error::Invalid("`path` needs a second model".into());
        losses.push(objective.loss_on_path(share).ok_or_else(refusal)?.await?);
    }
    let barrier = offsets.iter().zip(&losses).try_fold(0.0, |highest: f64, (share, &loss)| {
        Some(highest.max(loss? - ((1.0 - share) * losses[0]? + share * losses[last]?)))
    });
    Ok(Outcome::Path(Path { offsets, losses, barrier }))
}
