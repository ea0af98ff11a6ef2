//! The runs of one method under one set of settings, summed up.

use std::collections::BTreeMap;

use flatlab_shared::statistics::Sample;
use serde::Serialize;

use super::baseline::differing_settings;
use super::paper::Published;
use crate::runs::{Group, Run, SECONDS, Status};
use crate::spelling::{is_among, plain_name};

pub(crate) const EPOCHS: &str = "epochs";

/// The runs that differ in their seed alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Arm {
    /// Its group.
    pub group: Group,
    /// Its name.
    pub method: String,
    /// The arm that it is held against.
    pub baseline: Option<String>,
    /// The settings in which the two differ, besides those that only one of them has.
    pub differs_in: Vec<String>,
    /// How many of its runs have each status.
    pub runs: BTreeMap<Status, usize>,
    /// Those of which it has a value.
    pub metrics: BTreeMap<String, Summary>,
    /// How many epochs a run of it trains, if that is known.
    pub epochs: Option<f64>,
    /// Its time for a whole run over the baseline's. If the epochs of neither are known, for an epoch.
    pub cost_relative_to_baseline: Option<f64>,
    /// The FSFP paper's figures, if these are the paper's settings.
    pub paper: Option<Published>,
}

impl Arm {
    pub(super) fn of(runs: &[&Run], baseline: Option<&[&Run]>, metrics: &[String]) -> Self {
        let mut counts = BTreeMap::new();
        runs.iter().for_each(|run| *counts.entry(run.status).or_default() += 1);
        let cost = baseline.and_then(|baseline| cost(runs, baseline));
        let summary = |metric: &String| Some((metric.clone(), Summary::of(runs, metric)?));
        Self {
            group: runs[0].group.clone(),
            method: runs[0].method.clone(),
            baseline: baseline.map(|it| it[0].method.clone()),
            differs_in: baseline.map(|it| differing_settings(runs[0], it[0])).unwrap_or_default(),
            runs: counts,
            epochs: epochs(runs),
            metrics: metrics.iter().filter_map(summary).collect(),
            cost_relative_to_baseline: cost.filter(|it| it.is_finite()),
            paper: Published::of(&runs[0].settings),
        }
    }
}

/// Whether a setting of that name is the length of training.
pub(crate) fn is_epochs(name: &str) -> bool {
    is_among(
        &plain_name(name),
        "epochs num_epochs n_epochs max_epochs total_epochs num_train_epochs",
    )
}

/// A log by epoch shows how many were trained. Otherwise they are a setting or, in a table, a figure.
fn epochs(runs: &[&Run]) -> Option<f64> {
    let logged = |run: &&Run| {
        let log = run.log.as_ref().filter(|it| it.unit.to_lowercase().contains("epoch"))?;
        let curve = log.curves.get(SECONDS).filter(|_| run.status == Status::Finished)?;
        Some(curve.last()?.0 + f64::from(curve.first()?.0 == 0.0))
    };
    let logged = Sample::of(&runs.iter().filter_map(logged).collect::<Vec<_>>());
    let setting =
        runs[0].settings.iter().find(|it| is_epochs(it.0)).and_then(|it| it.1.parse().ok());
    logged.map(|it| it.mean).or(setting).or(Summary::of(runs, EPOCHS).map(|it| it.sample.mean))
}

fn cost(runs: &[&Run], baseline: &[&Run]) -> Option<f64> {
    let length = match [runs, baseline].map(epochs) {
        [None, None] => 1.0,
        [own, other] => own? / other?,
    };
    let [own, other] = [runs, baseline].map(|it| Summary::of(it, SECONDS));
    Some(length * own?.sample.mean / other?.sample.mean)
}

/// One metric of one arm.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// Its count, mean and spread.
    #[serde(flatten)]
    pub sample: Sample,
    /// Each finished run's value.
    pub values: Vec<f64>,
}

impl Summary {
    pub(super) fn of(runs: &[&Run], metric: &str) -> Option<Self> {
        let values: Vec<f64> = runs.iter().filter_map(|run| run.value(metric)).collect();
        Some(Self { sample: Sample::of(&values)?, values })
    }
}
