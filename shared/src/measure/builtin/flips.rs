//! How stable the predictions are, under the probe's default settings. That depends on the function
//! alone, and not on how its weights are scaled.

use crate::measure::definition::Measure;
use crate::measure::objective::Objective;
use crate::measure::outcome::Outcome;
use crate::measure::settings::Settings;
use crate::{Error, Result, probe};

pub(super) const FLIPS: Measure = Measure {
    name: "flips",
    settings: &["seed"],
    is_drawn: false,
    how: |_| "of the logits, as `probe` finds it".into(),
    cost: |_| 0,
    take: |objective, settings| Box::pin(async { flips(objective, settings) }),
};

fn flips(objective: &dyn Objective, settings: &Settings) -> Result<Outcome> {
    let refusal = || Error::Invalid("`flips` needs a classifier's logits".into());
    let logits = objective.predictions().ok_or_else(refusal)?;
    let settings = probe::Settings { seed: settings.seed, ..probe::Settings::default() };
    let survey = probe::survey(&logits.into(), &settings, None, &mut |_| {})?;
    let figures = [
        ("flip_rate".into(), survey.flip_rate()),
        ("median_margin".into(), survey.median_margin()),
        ("r_flat".into(), survey.r_flat),
    ];
    Ok(Outcome::Figures(figures.into()))
}
