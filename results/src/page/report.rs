//! The versioned value inside a page.

use std::collections::BTreeSet;

use flatlab_shared::dynamics::Dynamics;
use flatlab_shared::statistics::MAX_VALUE;
use flatlab_shared::{Error, Result, check_format, require};
use serde::{Deserialize, Serialize};

use super::evidence::{Reproduction, Scan};
use super::record::Record;
use crate::comparison::{Comparison, compare};
use crate::render::words::listed;
use crate::runs::{MAX_NAME, Results};
use crate::titles::{self, Title};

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
    pub(super) format: u32,
    kind: String,
    /// That of the flatlab that wrote it.
    pub(super) version: String,
    /// The arm that the page first holds the others against, if not the usual one.
    pub baseline: Option<String>,
    /// The names of the runs' figures, in order.
    pub metrics: Vec<String>,
    /// What a reader should know of how the runs were gathered.
    pub notes: Vec<String>,
    /// See [`Results::inferred`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<String>,
    /// How to make the runs again.
    pub reproductions: Vec<Reproduction>,
    /// Every run, finished or not.
    pub runs: Vec<Record>,
    /// Orbits, loss series and the like. A report that has any may have no runs.
    #[serde(default, skip_serializing_if = "Dynamics::is_empty")]
    pub dynamics: Dynamics,
}

impl From<Results> for Report {
    fn from(Results { metrics, runs, notes, inferred }: Results) -> Self {
        Self {
            format: FORMAT,
            kind: KIND.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            baseline: None,
            metrics,
            notes,
            inferred,
            reproductions: Vec::new(),
            runs: runs.into_iter().map(Record::from).collect(),
            dynamics: Dynamics::default(),
        }
    }
}

impl Report {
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
    pub(super) fn check(&self) -> Result<()> {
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
            inferred: self.inferred.clone(),
        };
        compare(&results, baseline.or(self.baseline.as_deref()))
    }

    /// Such as `SGD, FSFP and SAM: ResNet-18 on CIFAR-100`.
    pub(crate) fn title(&self) -> String {
        if self.runs.is_empty() {
            return "Training dynamics".into();
        }
        let mut seen = BTreeSet::new();
        let families = self.runs.iter().map(|run| Title::named(&run.family).method);
        let mut names: Vec<String> = families.collect();
        names.retain(|it| !it.is_empty() && seen.insert(it.clone()));
        if names.len() > 4 {
            let others = names.split_off(3).len();
            names.push(format!("{others} more"));
        }
        let shared = |key: &str| {
            let first = self.runs.first()?.settings.get(key)?;
            self.runs.iter().all(|run| run.settings.get(key) == Some(first)).then_some(first)
        };
        let subject = if names.is_empty() { "Results".into() } else { listed(&names) };
        match [
            shared("model").map(|it| titles::network(it)),
            shared("data").map(|it| titles::data(it)),
        ] {
            [Some(model), Some(data)] => format!("{subject}: {model} on {data}"),
            [Some(it), None] | [None, Some(it)] => format!("{subject} on {it}"),
            [None, None] => subject,
        }
    }
}
