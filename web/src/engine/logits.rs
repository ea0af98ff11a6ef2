//! Probes a visitor's own file of logits.

use flatlab_results::readers::{Hints, read_logits};
use flatlab_shared::metrics::calibration;
use flatlab_shared::probe::{self, Sweep};
use flatlab_shared::{Error, Result, require};

use crate::lessons::logits::{Picture, Scene};

const MAX_VALUES: u64 = 16_000_000;
const MAX_ROWS: usize = 1_000_000;
const FRAGILE_ROWS: usize = 8;

pub(super) fn probe(
    scene: &Scene,
    bytes: &[u8],
    labels: Option<&Vec<u8>>,
    noise: f64,
) -> Result<Picture> {
    let list = |names: &str| {
        names.split(',').filter(|it| !it.trim().is_empty()).map(String::from).collect()
    };
    let hints = Hints {
        key: scene.key.clone(),
        sheet: scene.key.clone(),
        header: scene.header,
        index: scene.index,
        probabilities: scene.probabilities,
        values: list(&scene.columns),
        ignore: list(&scene.ignore),
        label: scene.label.clone(),
        has_labels: labels.is_some(),
        most_values: Some(MAX_VALUES),
        ..Hints::default()
    };
    let mut file = read_logits(bytes, &hints)?;
    if let Some(labels) = labels {
        let named = |cause| Error::Invalid(format!("in the file of labels, {cause}"));
        file.read_labels(labels, &hints).map_err(named)?;
    }
    let (logits, rows) = (&file.logits, file.logits.row_count());
    require!(rows <= MAX_ROWS, "it has {rows} rows; here the limit is {MAX_ROWS}");
    let settings = probe::Settings { noise, seed: scene.seed.into(), ..Default::default() };
    let survey = probe::survey(logits, &settings, None, &mut |_| {})?;
    let scores = file.labels.as_ref().map(|labels| calibration(logits, labels, 1.0)).transpose()?;
    let fragile = |number: usize| {
        let row = survey.rows[number];
        (number, row.prediction, row.margin, row.flip_probability)
    };
    let sweep = Sweep::of(logits, settings.seed);
    Ok(Picture {
        shape: [rows, logits.columns()],
        expected_flips: survey.expected_flips(),
        r_flat: survey.r_flat,
        median_margin: survey.median_margin(),
        sweep: sweep.iter().map(|it| [it.noise, it.flip_rate]).collect(),
        fragile: survey.most_fragile(FRAGILE_ROWS).into_iter().map(fragile).collect(),
        scores: scores.map(|it| [it.scores.accuracy, it.scores.nll, it.scores.ece]),
        flips: survey.flips,
        notes: file.notes,
    })
}
