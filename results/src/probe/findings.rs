//! What the probe found, and its JSON.

use flatlab_shared::Result;
use flatlab_shared::metrics::{Calibration, best_temperature, calibration};
use flatlab_shared::numbers::Numbers;
use flatlab_shared::probe::{Row, Settings, Survey, Sweep, survey};
use serde_json::{Value, json};

use crate::readers::LogitsFile;

/// All that the probe found.
pub struct Findings {
    pub(super) settings: Settings,
    pub(super) is_noise_given: bool,
    /// Its batches and rows.
    pub survey: Survey,
    /// The flip rate at other noises.
    pub sweep: Vec<Sweep>,
    pub(super) fragile: Vec<usize>,
    /// As given, and after temperature scaling.
    pub calibrations: Option<[Calibration; 2]>,
}

impl Findings {
    /// Probes `file`, and lists so many `fragile` rows. [`survey`] describes the rest.
    pub fn of(
        file: &LogitsFile<'_>,
        settings: Settings,
        given: Option<&Numbers<'_>>,
        fragile: usize,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Self> {
        let logits = &file.logits;
        let survey = survey(logits, &settings, given, progress)?;
        let calibrate = |labels: &[u32]| -> Result<_> {
            let scaled = calibration(logits, labels, best_temperature(logits, labels)?)?;
            Ok([calibration(logits, labels, 1.0)?, scaled])
        };
        Ok(Self {
            is_noise_given: given.is_some(),
            sweep: Sweep::of(logits, settings.seed),
            fragile: survey.most_fragile(fragile),
            calibrations: file.labels.as_deref().map(calibrate).transpose()?,
            settings,
            survey,
        })
    }

    /// With three figures for every row, it can be several times the size of the logits.
    pub fn to_json(&self) -> Value {
        let Self { settings, survey, sweep, fragile, calibrations, .. } = self;
        let each = |figure: fn(&Row) -> f64| survey.rows.iter().map(figure).collect::<Value>();
        let mut json = json!({
            "rows": survey.rows.len(),
            "classes": survey.correlations.len(),
            "noise": settings.noise,
            "trials": survey.flips.len(),
            "batch_size": survey.batches[0].rows,
            "flips": survey.flips,
            "selected_trial": survey.selected_trial,
            "correlations": survey.correlations,
            "worst_class": survey.worst_class,
            "r_flat": survey.r_flat,
            "expected_r_flat": survey.expected_r_flat,
            "expected_flips": survey.expected_flips(),
            "median_margin": survey.median_margin(),
            "fragile_rows": fragile,
            "sweep": sweep,
            "batches": survey.batches,
        });
        json["flip_probabilities"] = each(|row| row.flip_probability);
        json["margins"] = each(|row| row.margin);
        json["certificates"] = each(Row::certificate);
        if let Some([plain, scaled]) = calibrations {
            json["labelled_rows"] = plain.scores.examples.into();
            json["accuracy"] = plain.scores.accuracy.into();
            json["nll"] = plain.scores.nll.into();
            json["ece"] = plain.scores.ece.into();
            json["reliability"] = json!(plain.reliability);
            json["scaled"] = json!(scaled);
        }
        json
    }
}
