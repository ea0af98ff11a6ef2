//! Sets logged runs among each other. Their settings are free in form, so they count as a table's do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::discovered::DiscoveredRun;
use super::logged::Reader;
use super::tables::derive_gap;
use super::{measures, settings};
use crate::readers::Hints;
use crate::readers::names::is_bookkeeping;
use crate::render::words::listed;
use crate::runs::{Results, Run, SECONDS, Status, group_by, is_accuracy};
use crate::spelling::plain_name;
use crate::stored::measures::Split;

/// The logged runs that have been found.
#[derive(Default)]
pub(crate) struct LoggedSet {
    pub(crate) runs: Vec<DiscoveredRun>,
    reader: Reader,
    /// All that they have, once they are joined.
    metrics: Vec<String>,
}

impl LoggedSet {
    pub(super) fn add(&mut self, folder: &Path) {
        self.runs.push(self.reader.read(folder));
    }

    /// Whether `pattern`, a column in the user's hints, stands for a setting or a metric here.
    pub(super) fn has(&self, pattern: &str) -> bool {
        let settings = self.runs.iter().flat_map(|it| it.run.settings.keys());
        settings.chain(&self.metrics).any(|it| matches(pattern, it))
    }

    /// The results have `runs`, in their order. If they are to stand `apart`, no test joins them to others.
    pub(super) fn join(&mut self, hints: &Hints, apart: bool) -> Result<Results> {
        let mut results = Results::default();
        self.drop_copies(&mut results.notes);
        let settings = self.arrange(hints, apart, &mut results)?;
        results.metrics.clone_from(&self.reader.metrics);
        self.add_scores(&mut results.metrics);
        let finished = self.runs.iter_mut().filter(|it| it.run.status == Status::Finished);
        for mut group in group_by(finished, |it| it.run.group.clone()) {
            note_short_runs(&mut group);
            let (names, notes) = measures::add_saved(&mut group);
            results.metrics.extend(names);
            results.notes.extend(notes);
            results.notes.extend(mixed_units(&group));
        }
        let runs = self.runs.iter().zip(settings);
        results.runs = runs.map(|(it, settings)| Run { settings, ..it.run.clone() }).collect();
        derive_gap(&mut results);

        let mut seen = BTreeSet::new();
        results.metrics.retain(|it| seen.insert(it.clone()));
        results.metrics.sort_by_key(|it| it == SECONDS);
        if !self.reader.early.is_empty() {
            let names =
                listed(&self.reader.early.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>());
            results.inferred.push(format!(
                "Some runs trained on after they last logged {names}. Their last values count."
            ));
        }
        self.metrics.clone_from(&results.metrics);
        choose_metrics(&mut results, hints);
        if results.metrics.is_empty() && !results.runs.is_empty() {
            // So that the tables have a column in which to show that nothing has finished.
            results.metrics.push("test_accuracy".into());
        }
        Ok(results)
    }

    fn drop_copies(&mut self, notes: &mut Vec<String>) {
        let (count, mut seen) = (self.runs.len(), BTreeSet::new());
        self.runs.retain(|DiscoveredRun { run, .. }| {
            let Run { method, seed, settings, metrics, .. } = run;
            let is_told = seed.is_some() && !metrics.is_empty();
            !is_told || seen.insert(format!("{:?}", (method, seed, settings, metrics)))
        });
        let copies = count - self.runs.len();
        notes.extend(
            (copies > 0).then(|| format!("Copies of a run count once: {copies} left out.")),
        );
    }

    /// Gives the runs their groups and arms. Returns each one's settings that count.
    fn arrange(
        &mut self,
        hints: &Hints,
        apart: bool,
        results: &mut Results,
    ) -> Result<Vec<BTreeMap<String, String>>> {
        let mut runs: Vec<Run> = self.runs.iter().map(|it| it.run.clone()).collect();
        let keys = BTreeSet::from_iter(runs.iter().flat_map(|it| it.settings.keys().cloned()));
        let varies = |set: &[&Run], key: &String| {
            set.iter().any(|it| it.settings.get(key) != set[0].settings.get(key))
        };
        let (mut asides, mut dropped) = (Vec::new(), Vec::new());
        let is_aside = |key: &String| is_bookkeeping(key) && !is_named(&hints.settings, key);
        // Runs that nothing else tells apart differ by more than bookkeeping, as in a `weights_path`.
        let twins = group_by(
            runs.iter().filter(|it| it.seed.is_some() && it.status == Status::Finished),
            |it| {
                (
                    &it.method,
                    &it.seed,
                    Vec::from_iter(it.settings.iter().filter(|it| !is_aside(it.0))),
                )
            },
        );
        let all = Vec::from_iter(&runs);
        for key in keys {
            let recurs = || {
                let values = BTreeSet::from_iter(runs.iter().map(|it| it.settings.get(&key)));
                values.len() < runs.len()
            };
            if is_named(&hints.ignore, &key) {
                dropped.push(key);
            } else if is_aside(&key) && !(twins.iter().any(|it| varies(it, &key)) && recurs()) {
                let is_told = !["seed", "method"].contains(&key.as_str()) && varies(&all, &key);
                asides.extend(is_told.then(|| format!("`{key}`")));
                dropped.push(key);
            }
        }
        for run in &mut runs {
            run.settings.retain(|key, value| !dropped.contains(key) && !value.is_empty());
            run.group.extend(apart.then(|| ("logged by".into(), "Python".into())));
        }
        let settings = runs.iter().map(|it| it.settings.clone()).collect();
        // A run that lacks a setting differs from one that has it, where a table's blank cell may not.
        let keys = BTreeSet::from_iter(runs.iter().flat_map(|it| it.settings.keys().cloned()));
        for key in keys.iter().filter(|it| !settings::is_grouping(it)) {
            for run in &mut runs {
                run.settings.entry(key.clone()).or_default();
            }
        }
        results.runs = runs;
        settings::arrange(results)?;
        for (own, run) in self.runs.iter_mut().zip(results.runs.drain(..)) {
            (own.run.group, own.run.method) = (run.group, run.method);
        }
        results.inferred.extend((!asides.is_empty()).then(|| {
            format!("Left out as bookkeeping, unless --settings names them: {}.", listed(&asides))
        }));
        Ok(settings)
    }

    /// A probe's accuracy, NLL and ECE stand in for any that the run did not log.
    fn add_scores(&mut self, names: &mut Vec<String>) {
        for DiscoveredRun { run, logged, .. } in &mut self.runs {
            let Some(logged) = logged.as_ref().filter(|_| run.status == Status::Finished) else {
                continue;
            };
            for taken in logged.about.measures.iter().rev().filter(|it| logged.is_final(it)) {
                let Some(scores) = taken.scores else { continue };
                let prefix = if taken.split == Split::Test { "test" } else { "final_train" };
                for (name, value) in
                    [("accuracy", scores.accuracy), ("nll", scores.nll), ("ece", scores.ece)]
                {
                    names.push(format!("{prefix}_{name}"));
                    run.metrics.entry(format!("{prefix}_{name}")).or_insert(value);
                }
            }
        }
    }
}

/// As for a table's column: a name, or the start of one and `*`.
fn matches(pattern: &str, name: &str) -> bool {
    let [plain, wanted] = [name, pattern].map(plain_name);
    if pattern.ends_with('*') { plain.starts_with(&wanted) } else { plain == wanted }
}

/// Keeps the metrics that `hints` ask for.
fn choose_metrics(results: &mut Results, hints: &Hints) {
    let is_wanted = |name: &String| {
        (hints.values.is_empty() || is_named(&hints.values, name)) && !is_named(&hints.ignore, name)
    };
    results.metrics.retain(is_wanted);
    results.runs.iter_mut().for_each(|run| run.metrics.retain(|name, _| is_wanted(name)));
}

fn is_named(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|it| matches(it, name))
}

/// Only its loop knows whether a run was meant to stop early, so it counts, and the reader is told.
fn note_short_runs(group: &mut [&mut DiscoveredRun]) {
    let end = |it: &DiscoveredRun| it.logged.as_ref().and_then(|it| it.journal.last());
    for mut arm in group_by(group, |it| it.run.method.clone()) {
        arm.sort_by_key(|it| end(it));
        let Some(usual) = end(arm[arm.len() / 2]) else { continue };
        if 2 * arm.iter().filter(|it| end(it) == Some(usual)).count() > arm.len() {
            for run in arm.into_iter().filter(|it| end(it) < Some(usual)) {
                let unit = run.run.log.as_ref().map_or("epoch", |it| &it.unit);
                run.add_problem(&format!(
                    "it stopped before {unit} {usual}, which most of its method's runs reached"
                ));
            }
        }
    }
}

/// A warning for each accuracy that one method seems to log as a fraction, and another as a percentage.
fn mixed_units(group: &[&mut DiscoveredRun]) -> Vec<String> {
    let mut highest = BTreeMap::<&String, BTreeMap<&String, f64>>::new();
    for run in group.iter().map(|it| &it.run) {
        for (name, &value) in run.metrics.iter().filter(|it| is_accuracy(it.0)) {
            let most = highest.entry(name).or_default().entry(&run.method).or_insert(value);
            *most = most.max(value);
        }
    }
    let warning = |(name, methods): (&String, BTreeMap<&String, f64>)| {
        let (low, high) =
            (methods.iter().find(|it| *it.1 <= 1.0)?, methods.iter().find(|it| *it.1 > 1.0)?);
        Some(format!(
            "warning: `{name}` seems to be a fraction for {}, and a percentage for {}.",
            low.0, high.0
        ))
    };
    highest.into_iter().filter_map(warning).collect()
}
