//! `probe`.

use std::collections::BTreeMap;

use flatlab_results::chart::{Grid, standalone};
use flatlab_results::page::Predictions;
use flatlab_results::probe::{Findings, describe, figures};
use flatlab_results::readers::{Hints, read_logits, read_noise};
use flatlab_results::refusal::OrRefuse;
use flatlab_shared::probe::Settings;
use flatlab_shared::setting::Declared;
use pyo3::prelude::*;
use serde_json::json;

use crate::call::watched;

/// The command's flags. One that is `None` has its default.
#[derive(FromPyObject)]
pub struct Options {
    settings: BTreeMap<String, String>,
    seed: u64,
    fragile: usize,
    probabilities: Option<bool>,
}

/// The command's JSON and text, an SVG, and the JSON of what a page keeps. `advance` hears of the rows done.
#[pyfunction]
pub fn probe(
    py: Python<'_>,
    logits: &[u8],
    labels: Option<&[u8]>,
    sigma: Option<&[u8]>,
    options: Options,
    advance: Py<PyAny>,
) -> PyResult<(String, String, String, String)> {
    watched(py, &advance, |advance| {
        let settings =
            Settings { seed: options.seed, ..Settings::default().with(&options.settings)? };
        settings.check()?;
        let (probabilities, has_labels) = (options.probabilities, labels.is_some());
        let hints = Hints { probabilities, has_labels, ..Hints::default() };
        let mut file = read_logits(logits, &hints).or_refuse(|| "cannot use `logits`".into())?;
        if let Some(labels) = labels {
            file.read_labels(labels, &hints).or_refuse(|| "cannot use `labels`".into())?;
        }
        let sigma = sigma.map(|it| read_noise(it, &file.logits)).transpose();
        let sigma = sigma.or_refuse(|| "cannot use `sigma`".into())?;
        let findings = Findings::of(&file, settings, sigma.as_ref(), options.fragile, advance)?;
        let mut json = findings.to_json();
        json["notes"] = json!(file.notes);
        let svg = standalone(&figures(&findings), Grid { columns: 2, width: 420.0 }, |_| None);
        let predictions = json!(Predictions::of(&file.logits, file.labels.as_deref())?);
        Ok((json.to_string(), describe(&findings, &file.notes), svg, predictions.to_string()))
    })
}
