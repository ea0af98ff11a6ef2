//! The runs of one method under one set of settings, summed up.

use std::collections::BTreeMap;

use flatlab_shared::statistics::Sample;
use serde::Serialize;

use super::paper::Published;
use crate::runs::{Group, Run, SECONDS, Status};

/// The runs that differ in their seed alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Arm {
    /// Its group.
    pub group: Group,
    /// Its name.
    pub method: String,
    /// The arm that it is held against.
    pub baseline: Option<String>,
    /// How many of its runs have each status.
    pub runs: BTreeMap<Status, usize>,
    /// Those of which it has a value.
    pub metrics: BTreeMap<String, Summary>,
    /// Its time for an epoch over the baseline's.
    pub cost_relative_to_baseline: Option<f64>,
    /// The FSFP paper's figures, if these are the paper's settings.
    pub paper: Option<Published>,
}

impl Arm {
    pub(super) fn of(runs: &[&Run], baseline: Option<&[&Run]>, metrics: &[String]) -> Self {
        let mut counts = BTreeMap::new();
        runs.iter().for_each(|run| *counts.entry(run.status).or_default() += 1);
        let seconds = |runs: &[&Run]| Some(Summary::of(runs, SECONDS)?.sample.mean);
        let cost = baseline.and_then(|baseline| Some(seconds(runs)? / seconds(baseline)?));
        let summary = |metric: &String| Some((metric.clone(), Summary::of(runs, metric)?));
        Self {
            group: runs[0].group.clone(),
            method: runs[0].method.clone(),
            baseline: baseline.map(|it| it[0].method.clone()),
            runs: counts,
            metrics: metrics.iter().filter_map(summary).collect(),
            cost_relative_to_baseline: cost.filter(|it| it.is_finite()),
            paper: Published::of(&runs[0].settings),
        }
    }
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
