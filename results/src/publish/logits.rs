//! A file of logits as a run of its own, named after the file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use flatlab_shared::metrics::calibration;
use flatlab_shared::probe::{Settings, survey};

use super::observer::Observer;
use crate::gather::anonymous;
use crate::gather::tables::folders_of;
use crate::page::{Predictions, Report};
use crate::readers::names::method_and_seed;
use crate::readers::{Hints, read_logits};
use crate::refusal::OrRefuse;
use crate::runs::{Results, Run, Seed, group_by};
use crate::spelling::is_among;

/// Words that say what a file holds, and not whose it is.
const CONTENTS: &str = "logits logit preds predictions outputs probs probabilities test";
const MARKS: [char; 4] = ['_', '-', ' ', '.'];

/// `name` without the words at its ends that only say what it holds.
fn without_contents(mut name: &str) -> &str {
    loop {
        name = match (name.split_once(MARKS), name.rsplit_once(MARKS)) {
            (Some((word, rest)), _) if is_among(word, CONTENTS) => rest,
            (_, Some((rest, word))) if is_among(word, CONTENTS) => rest,
            _ => return if is_among(name, CONTENTS) { "" } else { name },
        };
    }
}

/// The method and the seed that `name` tells, wherever the seed stands in it.
fn seeded(name: &str) -> Option<(String, u64)> {
    let mut ends = name.rmatch_indices(MARKS).map(|it| it.0);
    let at = |end: usize| match method_and_seed(&name[..end]) {
        (method, Some(seed)) if !method.is_empty() => {
            Some((method.to_owned() + &name[end..], seed))
        }
        _ => None,
    };
    at(name.len()).or_else(|| ends.find_map(at))
}

/// As in `sam_seed2.npz`, `sam/seed2.npz` or `sam-seed2/logits.npz`. Without a seed, the file's name.
fn method_and_seed_of(path: &Path) -> (String, Option<u64>) {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let (own, folders) = (without_contents(&stem), Vec::from_iter(folders_of(path).take(2)));
    let mut name = own.to_owned();
    let mut found = seeded(&name);
    for folder in folders {
        // A folder is asked only while no method is named.
        if found.is_none() && method_and_seed(&name).0.is_empty() {
            name = format!("{folder}/{name}").trim_end_matches('/').into();
            found = seeded(&name);
        }
    }
    found.map_or((stem.into_owned(), None), |(method, seed)| (method, Some(seed)))
}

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
    let (method, seed) = method_and_seed_of(path);
    (run.method, run.seed) = (method, seed.map(Seed::Number));
    (run.family, run.label) = (run.method.clone(), Some(name.into()));
    let how = format!("read as {shape} logits, and probed with noise {}", settings.noise);
    let named = seed.map(|_| "the method and the seed are taken from the name".to_owned());
    let clauses = Vec::from_iter([how].into_iter().chain(file.notes.clone()).chain(named));
    let inferred = format!("{name}: {}.", clauses.join("; "));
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

/// Says once how the `files` that were read alike were read.
pub(crate) fn join_notes(files: &mut [Report]) {
    let name = |file: &Report| file.runs[0].run.clone().unwrap_or_default();
    let how = |file: &Report| file.inferred[0][name(file).len()..].to_owned();
    for mut alike in group_by(files, |file| how(file)) {
        let Some((first, others @ [_, ..])) = alike.split_first_mut() else { continue };
        first.inferred[0] = format!("{} and {} more{}", name(first), others.len(), how(first));
        others.iter_mut().for_each(|file| file.inferred.clear());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_tells_its_method_and_seed_however_they_are_joined() {
        for path in [
            "sam-seed2.npz",
            "sam_seed2.npz",
            "sam_seed_2.npy",
            "sam seed=2.csv",
            "sam_s2.npz",
            "seed2_sam.npz",
            "logits_sam_seed2.npz",
            "sam_seed2_test_logits.npz",
            "runs/sam/seed2.npz",
            "runs/sam_seed2/logits.npz",
            "runs/sam/seed_2/logits.npz",
        ] {
            assert_eq!(method_and_seed_of(path.as_ref()), ("sam".into(), Some(2)), "{path}");
        }
        let swept = method_and_seed_of("sam_seed2_rho0.1.npz".as_ref());
        assert_eq!(swept, ("sam_rho0.1".into(), Some(2)));
        for path in ["resnet18.npz", "a/logits.npz", "/home/ann/seed2.npz", "seed1/sam.npz"] {
            let stem = Path::new(path).file_stem().unwrap().to_str().unwrap();
            assert_eq!(method_and_seed_of(path.as_ref()), (stem.into(), None));
        }
    }
}
