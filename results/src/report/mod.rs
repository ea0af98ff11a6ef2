//! A result page: the versioned value inside it, and all of it that reads without scripts.
//!
//! The value holds runs and their evidence, never statistics. Whoever shows it computes those with
//! [`compare`], against any baseline.

mod answer;
mod evidence;
pub mod html;
mod page;
mod predictions;
pub mod series;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use evidence::{Draws, Origin, Reproduction, Scan};
use flatlab_shared::dynamics::Dynamics;
use flatlab_shared::statistics::MAX_VALUE;
use flatlab_shared::{Error, Result};
use flatlab_shared::{check_format, require};
pub use page::{TEMPLATE, is_page, is_page_or_json};
pub use predictions::{LogitSample, Predictions};
use serde::{Deserialize, Serialize};

use crate::results::{Comparison, Group, MAX_NAME, Results, Run, Seed, Status, compare};

/// The version of a report's JSON.
const FORMAT: u32 = 1;
/// Tells a report from flatlab's other JSON.
const KIND: &str = "flatlab-report";
/// The most bytes in a page, or in its JSON.
pub const MAX_BYTES: u64 = 256 << 20;
const MAX_RUNS: usize = 10_000;

/// All that a page shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    format: u32,
    kind: String,
    /// That of the flatlab that wrote it.
    version: String,
    /// The arm that the page first holds the others against, if not the usual one.
    pub baseline: Option<String>,
    /// The names of the runs' figures, in order.
    pub metrics: Vec<String>,
    /// What a reader should know of how the runs were gathered.
    pub notes: Vec<String>,
    /// How to make the runs again.
    pub reproductions: Vec<Reproduction>,
    /// Every run, finished or not.
    pub runs: Vec<Record>,
    /// Orbits, loss series and the like. A report that has any may have no runs.
    #[serde(default, skip_serializing_if = "Dynamics::is_empty")]
    pub dynamics: Dynamics,
}

/// A [`Run`], with the evidence behind its figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// See [`Run::group`].
    pub group: Group,
    /// See [`Run::method`].
    pub method: String,
    /// See [`Run::family`].
    pub family: String,
    /// See [`Run::settings`].
    pub settings: BTreeMap<String, String>,
    /// See [`Run::seed`].
    pub seed: Option<Seed>,
    /// See [`Run::label`].
    pub run: Option<String>,
    /// See [`Run::status`].
    pub status: Status,
    /// See [`Run::problem`].
    pub problem: Option<String>,
    /// See [`Run::metrics`].
    pub metrics: BTreeMap<String, f64>,
    /// Where it ran: once, and again for each change while it resumed.
    pub origins: Vec<Origin>,
    /// The epochs from one value of a curve to the next, if that is not 1.
    pub stride: Option<u32>,
    /// Each figure's values through training.
    pub curves: BTreeMap<String, Vec<Option<f32>>>,
    /// What its final model makes of the test split.
    pub predictions: Predictions,
    /// Its measures of sharpness.
    pub draws: Vec<Draws>,
    /// Its slices of the loss.
    pub scans: Vec<Scan>,
}

impl From<Run> for Record {
    fn from(run: Run) -> Self {
        let Run { group, method, family, settings, seed, label, status, problem, metrics } = run;
        let (run, none) = (label, Self::default());
        Self { group, method, family, settings, seed, run, status, problem, metrics, ..none }
    }
}

impl Record {
    fn to_run(&self) -> Run {
        Run {
            group: self.group.clone(),
            method: self.method.clone(),
            family: self.family.clone(),
            settings: self.settings.clone(),
            seed: self.seed.clone(),
            label: self.run.clone(),
            status: self.status,
            problem: self.problem.clone(),
            metrics: self.metrics.clone(),
        }
    }

    /// What tells it from the other runs of its arm, such as `seed 3`.
    pub fn which(&self) -> String {
        let seed = self.seed.as_ref().map(|it| format!("seed {it}"));
        seed.or(self.run.clone()).unwrap_or_default()
    }

    /// Its figure of that name, if it has finished.
    pub fn value(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric).copied().filter(|_| self.status == Status::Finished)
    }
}

impl From<Results> for Report {
    fn from(Results { metrics, runs, notes }: Results) -> Self {
        Self {
            format: FORMAT,
            kind: KIND.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            baseline: None,
            metrics,
            notes,
            reproductions: Vec::new(),
            runs: runs.into_iter().map(Record::from).collect(),
            dynamics: Dynamics::default(),
        }
    }
}

impl Report {
    /// Reads a page, or the JSON that one exports.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        Self::from_json(page::data_in(&encoding_rs::UTF_8.decode(bytes).0)?)
    }

    /// Reads what [`to_json`](Self::to_json) writes.
    pub fn from_json(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: Option<u64>,
            kind: Option<String>,
        }
        let damaged = |cause| Error::Invalid(format!("its results are damaged: {cause}"));
        let Header { format, kind } = serde_json::from_str(json).map_err(damaged)?;
        let format = format.unwrap_or(0);
        check_format(format, FORMAT)?;
        require!(
            format > 0 && kind.as_deref() == Some(KIND),
            "it is not the JSON of a result page\n  In place of a study's results.json, give its folder or its runs.csv."
        );
        let report: Self = serde_json::from_str(json).map_err(damaged)?;
        report.check().map(|()| report)
    }

    /// Refuses what no page could show.
    fn check(&self) -> Result<()> {
        let count = self.runs.len();
        require!(
            count <= MAX_RUNS && (count > 0 || !self.dynamics.is_empty()),
            "there are {count} runs; a page holds from 1 to {MAX_RUNS}"
        );
        let metrics: BTreeSet<&String> = self.metrics.iter().collect();
        require!(metrics.len() == self.metrics.len(), "a metric is listed twice");
        require!(
            metrics.iter().all(|it| it.len() <= MAX_NAME),
            "a metric's name is past the limit of {MAX_NAME} bytes"
        );
        for run in &self.runs {
            require!(!run.method.is_empty(), "a run has no method");
            require!(
                run.metrics.values().all(|it| it.abs() <= MAX_VALUE),
                "a figure of `{}` is past the limit of {MAX_VALUE:e}",
                run.method
            );
            run.scans.iter().try_for_each(Scan::check)?;
        }
        self.dynamics.check()
    }

    /// Without indentation.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is text")
    }

    /// The statistics against `baseline`, else against the report's own.
    pub fn compare(&self, baseline: Option<&str>) -> Result<Comparison> {
        let results = Results {
            metrics: self.metrics.clone(),
            runs: self.runs.iter().map(Record::to_run).collect(),
            notes: self.notes.clone(),
        };
        compare(&results, baseline.or(self.baseline.as_deref()))
    }

    /// Such as `sgd, fsfp and sam: resnet18 on cifar100`.
    pub(crate) fn title(&self) -> String {
        if self.runs.is_empty() {
            return "Training dynamics".into();
        }
        let mut seen = BTreeSet::new();
        let mut names: Vec<String> = self.runs.iter().map(|run| run.family.clone()).collect();
        names.retain(|it| !it.is_empty() && seen.insert(it.clone()));
        if names.len() > 4 {
            let others = names.split_off(3).len();
            names.push(format!("{others} more"));
        }
        let shared = |key: &str| {
            let first = self.runs.first()?.settings.get(key)?;
            self.runs.iter().all(|run| run.settings.get(key) == Some(first)).then_some(first)
        };
        let subject = if names.is_empty() { "Results".into() } else { answer::listed(&names) };
        match [shared("model"), shared("data")] {
            [Some(model), Some(data)] => format!("{subject}: {model} on {data}"),
            [Some(it), None] | [None, Some(it)] => format!("{subject} on {it}"),
            [None, None] => subject,
        }
    }
}
