//! The probe's figures for a model's own logits. They depend on the function alone.

use super::{Flips, Landscape, Measure, Outcome, Settings};
use crate::{Result, probe};

pub(super) const FLIPS: Measure = Measure {
    name: "flips",
    settings: &["seed"],
    cost: |_| 0,
    take: |landscape, settings| Box::pin(async { flips(landscape, settings) }),
};

fn flips(landscape: &Landscape<'_>, settings: &Settings) -> Result<Outcome> {
    let settings = probe::Settings { seed: settings.seed, ..probe::Settings::default() };
    let survey = probe::survey(&landscape.logits().into(), &settings, None, &mut |_| {})?;
    Ok(Outcome::Flips(Flips {
        flip_rate: survey.flip_rate(),
        median_margin: survey.median_margin(),
        r_flat: survey.r_flat,
    }))
}
