//! What the probe found, and its JSON.

use flatlab_shared::metrics::Calibration;
use flatlab_shared::probe::{Row, Settings, Survey, Sweep};
use serde_json::{Value, json};

/// All that the command found.
pub struct Findings {
    pub settings: Settings,
    pub is_noise_given: bool,
    pub survey: Survey,
    pub sweep: Vec<Sweep>,
    pub fragile: Vec<usize>,
    /// As given, and after temperature scaling.
    pub calibrations: Option<[Calibration; 2]>,
}

pub fn to_json(
    Findings { settings, survey, sweep, fragile, calibrations, .. }: &Findings,
) -> Value {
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
