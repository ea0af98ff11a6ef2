//! Adds saved measures to the runs' figures. A column holds only figures that were taken alike.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::measure::Settings;

use super::discovered::DiscoveredRun;
use super::evaluations;
use crate::runs::{GAP, SECONDS, Status, VALIDATION_SCORES, label};
use crate::stored::measures::{Measurement, Split, Variant};

const SCORES: [&str; 5] = ["test_accuracy", "test_nll", "test_ece", "train_accuracy", GAP];
const GAP_NOTE: &str =
    "The gap is the accuracy during the last epoch of training, less the test accuracy.";

/// Returns the names of all the runs' metrics, in order.
pub(crate) fn add(discovered: &mut [DiscoveredRun], notes: &mut Vec<String>) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<&mut DiscoveredRun>>::new();
    for it in discovered.iter_mut().filter(|it| it.run.status == Status::Finished) {
        groups.entry(it.run.group.clone()).or_default().push(it);
    }
    if groups.is_empty() {
        // So that the tables have a column in which to show that nothing has finished.
        return discovered.first().map(|_| SCORES[0].into()).into_iter().collect();
    }
    let mut names: Vec<String> = SCORES.map(String::from).into();
    for (group, mut runs) in groups {
        let mut said = vec![GAP_NOTE.to_owned()];
        runs.iter_mut().for_each(|it| count_images(it));
        let is_validated = runs.iter().any(|it| it.run.metrics.contains_key(VALIDATION_SCORES[0]));
        let (mut found, others) = evaluations::add(&mut runs);
        found.extend(VALIDATION_SCORES.into_iter().filter(|_| is_validated).map(String::from));
        found.extend(add_accuracies(&mut runs));
        let (saved, how) = add_saved(&mut runs);
        found.extend(saved);
        said.extend(how);
        for name in found {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        if said.len() == 1 {
            said.push("No sharpness or flips are saved for these runs' final weights; `flatlab sharpness RUN` adds them.".into());
        }
        said.extend(others);
        let label = label(&group);
        notes.extend(
            said.into_iter().map(|it| if label.is_empty() { it } else { format!("{label}: {it}") }),
        );
    }
    names.push(SECONDS.into());
    names
}

/// Adds the measures of one group's finished `runs`. Returns their names, and notes on how they were taken.
pub(super) fn add_saved(runs: &mut [&mut DiscoveredRun]) -> (Vec<String>, Vec<String>) {
    let (mut found, mut said) = (Vec::new(), Vec::new());
    for variant in variants(runs) {
        found.extend(add_measure(runs, &variant));
        let settings = variant.settings.iter().filter(|it| it.0 != "seed");
        let settings: String = settings.map(|(name, value)| format!(", {name} {value}")).collect();
        said.push(format!(
            "Measure {}{}: {}{settings}.",
            if variant.is_clean { prefix(&variant) } else { "" },
            variant.measure,
            variant.images()
        ));
    }
    (found, said)
}

/// A run's settings do not say how large its data is, but a measure over a whole split does.
fn count_images(DiscoveredRun { run, stored, measurements, .. }: &mut DiscoveredRun) {
    let digest = stored.as_ref().map(|it| &it.config.data_digest);
    for it in measurements.iter().filter(|it| Some(&it.request.subject.data_digest) == digest) {
        run.images[it.request.split as usize] = Some(it.variant().examples);
    }
}

/// The gap rests on the last epoch's figures alone, so that no later measure changes it. Returns the
/// names under which the final models' own accuracies were added, where they have been measured.
fn add_accuracies(runs: &mut [&mut DiscoveredRun]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for DiscoveredRun { run, stored, measurements, .. } in runs.iter_mut().map(|it| &mut **it) {
        let metrics = &mut run.metrics;
        metrics.insert(GAP.into(), metrics["train_accuracy"] - metrics["test_accuracy"]);
        let digest = stored.as_ref().map(|it| &it.config.data_digest);
        let is_whole = |it: &&Measurement| {
            it.request.split == Split::Train && Some(&it.request.subject.data_digest) == digest
        };
        for it in measurements.iter().filter(is_whole) {
            let name = format!("{}final_train_accuracy", prefix(&it.variant()));
            metrics.insert(name.clone(), it.scores.accuracy);
            names.insert(name);
        }
    }
    names
}

/// What sets the names of a variant's figures apart from those of the loss that was minimised.
pub(super) fn prefix(variant: &Variant) -> &'static str {
    match variant.split {
        Split::Test => "test_",
        Split::Train if variant.is_clean => "clean_",
        Split::Train => "",
    }
}

/// How well a variant is supported. The first field that differs decides.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Support {
    /// The runs whose study asked for it.
    asked: usize,
    /// The runs that have it.
    runs: usize,
    /// Its settings that have their default values.
    defaults: usize,
    examples: usize,
}

/// For each measure and split, the variant that is best supported.
fn variants(runs: &[&mut DiscoveredRun]) -> Vec<Variant> {
    let defaults = serde_json::json!(Settings::default());
    let mut candidates: Vec<(Variant, Support)> = Vec::new();
    for run in runs {
        for variant in run.measurements.iter().filter(|it| is_tabled(it)).map(Measurement::variant)
        {
            let asked = usize::from(run.asked.contains(&variant));
            if let Some((_, support)) = candidates.iter_mut().find(|it| it.0 == variant) {
                (support.asked, support.runs) = (support.asked + asked, support.runs + 1);
                continue;
            }
            let usual = variant.settings.iter().filter(|(name, value)| defaults[name] == **value);
            let support =
                Support { asked, runs: 1, defaults: usual.count(), examples: variant.examples };
            candidates.push((variant, support));
        }
    }
    let column = |variant: &Variant| (prefix(variant), variant.measure.clone());
    candidates.sort_by(|a, b| column(&a.0).cmp(&column(&b.0)).then(b.1.cmp(&a.1)));
    candidates.dedup_by_key(|it| column(&it.0));
    candidates.into_iter().map(|it| it.0).collect()
}

/// Slices and paths have no single figure, and the trainer's flips count on the test split alone.
fn is_tabled(Measurement { request, outcome, is_logged, .. }: &Measurement) -> bool {
    (request.measure != "flips" || request.split == Split::Test || *is_logged)
        && !outcome.figures(&request.measure).is_empty()
}

/// Returns the names of the figures that it gives.
fn add_measure(runs: &mut [&mut DiscoveredRun], variant: &Variant) -> Vec<String> {
    let prefix = prefix(variant);
    let mut names = Vec::new();
    for own in runs {
        let DiscoveredRun { run, measurements, .. } = &mut **own;
        let Some(measurement) = measurements.iter().find(|it| it.variant() == *variant) else {
            let is_akin = |it: &Measurement| {
                (&it.request.measure, it.request.split) == (&variant.measure, variant.split)
            };
            if measurements.iter().any(|it| it.is_logged && is_akin(it)) {
                own.add_problem(&format!(
                    "its `{}` has other settings or examples, and is left out",
                    variant.measure
                ));
            }
            continue;
        };
        for (name, value) in measurement.outcome.figures(&variant.measure) {
            let name = format!("{prefix}{name}");
            match value {
                Some(value) => drop(run.metrics.insert(name.clone(), value)),
                None => drop(
                    run.problem
                        .get_or_insert(format!("but its {name} overflowed, and is left out")),
                ),
            }
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}
