//! FSFP's probe, run in the page on each method's stored logits.

use flatlab_results::colour::Colour;
use flatlab_results::page::{LogitSample, Record};
use flatlab_shared::probe::Survey;

use crate::scene::{Arm, Scene};

/// More would make the slider drag.
pub const MAX_METHODS: usize = 12;

/// One method's sample, probed.
#[derive(Clone, PartialEq)]
pub struct Probed {
    pub name: String,
    pub colour: Colour,
    /// Which run, and how many of its rows.
    pub source: String,
    pub survey: Survey,
}

pub fn sample<'a>(arm: &Arm<'a>) -> Option<(&'a Record, &'a LogitSample)> {
    arm.runs.iter().find_map(|&run| Some((run, run.predictions.logits.as_ref()?)))
}

pub fn probe(scene: &Scene<'_>, noise: f64) -> Vec<Probed> {
    let probed = |arm: &Arm<'_>| {
        let (run, logits) = sample(arm)?;
        let [rows, out_of] = logits.rows();
        let source = format!("{rows} of {out_of}, {}", run.which());
        Some(Probed {
            name: arm.name.clone(),
            colour: arm.colour,
            source,
            survey: logits.probe(noise).ok()?,
        })
    };
    scene.arms.iter().filter_map(probed).take(MAX_METHODS).collect()
}

impl Probed {
    pub fn share(&self, flips: f64) -> f64 {
        flips / self.survey.rows.len() as f64
    }
}
