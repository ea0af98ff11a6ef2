//! Adds saved measures to the runs' figures. A column holds only figures that were taken alike.

use std::collections::BTreeMap;

use flatlab_shared::measure::Settings;

use super::discovered::DiscoveredRun;
use crate::runs::{GAP, SECONDS, Status, label};
use crate::stored::measures::{Measurement, Split, Variant};

const SCORES: [&str; 5] = ["test_accuracy", "test_nll", "test_ece", "train_accuracy", GAP];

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
        let mut said = vec![add_gap(&mut runs).to_owned()];
        for variant in variants(&runs) {
            for name in add_measure(&mut runs, &variant) {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
            let settings = variant.settings.iter().filter(|it| it.0 != "seed");
            let settings: String =
                settings.map(|(name, value)| format!(", {name} {value}")).collect();
            said.push(format!(
                "Measure {}: {} {} images{settings}.",
                variant.measure,
                variant.examples,
                variant.split.name()
            ));
        }
        if said.len() == 1 {
            said.push("No sharpness or flips are saved for these runs' final weights; `flatlab sharpness RUN` adds them.".into());
        }
        let label = label(&group);
        notes.extend(
            said.into_iter().map(|it| if label.is_empty() { it } else { format!("{label}: {it}") }),
        );
    }
    names.push(SECONDS.into());
    names
}

/// Prefers the final model's accuracy on its training split, if every run has it.
fn add_gap(runs: &mut [&mut DiscoveredRun]) -> &'static str {
    let accuracy = |discovered: &&mut DiscoveredRun| {
        let digest = &discovered.stored.as_ref()?.config.data_digest;
        let is_whole = |it: &&Measurement| {
            it.request.split == Split::Train && it.request.subject.data_digest == *digest
        };
        discovered.measurements.iter().find(is_whole).map(|it| it.scores.accuracy)
    };
    let accuracies: Option<Vec<f64>> = runs.iter().map(accuracy).collect();
    for (index, discovered) in runs.iter_mut().enumerate() {
        let metrics = &mut discovered.run.metrics;
        metrics.extend(accuracies.as_ref().map(|it| ("train_accuracy".into(), it[index])));
        metrics.insert(GAP.into(), metrics["train_accuracy"] - metrics["test_accuracy"]);
    }
    match accuracies {
        Some(_) => "The gap is the final model's training accuracy less its test accuracy.",
        None => {
            "The gap is the accuracy during the last epoch of training, less the test accuracy."
        }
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
    let column = |variant: &Variant| (variant.split as usize, variant.measure.clone());
    candidates.sort_by(|a, b| column(&a.0).cmp(&column(&b.0)).then(b.1.cmp(&a.1)));
    candidates.dedup_by_key(|it| column(&it.0));
    candidates.into_iter().map(|it| it.0).collect()
}

/// Slices have no single figure, and flips count on the test split alone.
fn is_tabled(Measurement { request, outcome, .. }: &Measurement) -> bool {
    (request.measure != "flips" || request.split == Split::Test)
        && !outcome.figures(&request.measure).is_empty()
}

/// Returns the names of the figures that it gives.
fn add_measure(runs: &mut [&mut DiscoveredRun], variant: &Variant) -> Vec<String> {
    let prefix = if variant.split == Split::Test { "test_" } else { "" };
    let mut names = Vec::new();
    for DiscoveredRun { run, measurements, .. } in runs.iter_mut().map(|it| &mut **it) {
        let Some(measurement) = measurements.iter().find(|it| it.variant() == *variant) else {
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
