//! A file of logits as a run of its own, named after the file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use flatlab_shared::metrics::calibration;
use flatlab_shared::probe::{Settings, survey};

use super::observer::Observer;
use crate::gather::anonymous;
use crate::page::{Predictions, Report};
use crate::readers::{Hints, read_logits};
use crate::refusal::OrRefuse;
use crate::runs::{Results, Run, Seed};

/// `name` is what the page calls the file.
pub(crate) fn read(
    path: &Path,
    name: &str,
    bytes: &[u8],
    hints: &Hints,
    observer: &dyn Observer,
) -> Result<Report> {
    let cannot = || {
        format!("{} has no `method` column, and cannot be read as logits either", path.display())
    };
    let explained = |cause: flatlab_shared::Error| match cause.to_string() {
        it if it.contains(" --") => {
            it + "\n  Those are `flatlab probe`'s flags. For a page, save the logits alone as .npy."
        }
        it => it,
    };
    let file = read_logits(bytes, hints).map_err(explained).or_refuse(cannot)?;
    let labels = &file.labels;
    let (logits, rows) = (&file.logits, file.logits.row_count());
    let mut advance = observer.progress("probing", rows as u64);
    let settings = Settings::default();
    let survey = survey(logits, &settings, None, &mut |rows| advance(rows as u64))?;
    drop(advance);
    let scores = labels.as_ref().map(|it| calibration(logits, it, 1.0)).transpose()?;
    let scores = scores.map(|it| it.scores);
    let scores = scores.map(|it| [("accuracy", it.accuracy), ("nll", it.nll), ("ece", it.ece)]);
    let flips = [
        ("flip_rate", survey.expected_flips() / rows as f64),
        ("median_margin", survey.median_margin()),
        ("r_flat", survey.r_flat),
    ];
    let figures = scores.into_iter().flatten().chain(flips).filter(|it| it.1.is_finite());

    let (mut results, mut run) = (Results::default(), Run::default());
    for (metric, value) in figures {
        results.metrics.push(metric.into());
        run.metrics.insert(metric.into(), value);
    }
    let shape = format!("{rows} × {}", survey.correlations.len());
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let seeded = stem.rsplit_once("-seed").filter(|it| !it.0.is_empty());
    (run.method, run.seed) = match seeded.map(|(method, seed)| (method, seed.parse())) {
        Some((method, Ok(seed))) => (method.into(), Some(Seed::Number(seed))),
        _ => (stem.into_owned(), None),
    };
    (run.family, run.label) = (run.method.clone(), Some(name.into()));
    let how = format!("read as {shape} logits, and probed with noise {}", settings.noise);
    let inferred = format!("{name}: {}.", [&[how][..], &file.notes].concat().join("; "));
    observer.note(&inferred);
    results.inferred.push(inferred);
    run.group.insert("logits".into(), shape);
    results.runs.push(run);

    let mut report = Report::from(results);
    report.runs[0].predictions = Predictions::of(logits, labels.as_deref())?;
    Ok(report)
}

/// Files of one name in several folders are not taken for runs of one method.
pub(crate) fn name_apart(files: &mut [Report]) {
    let mut taken = BTreeMap::<_, BTreeSet<String>>::new();
    for run in files.iter_mut().flat_map(|it| &mut it.runs) {
        let taken = taken.entry((run.group.clone(), run.seed.clone())).or_default();
        run.method = anonymous::unused(&run.method, taken);
        run.family.clone_from(&run.method);
    }
}
