//! The whole verdict on some results: each arm's figures, the differences, and the correlations.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Correlation, Difference, Group, Published, Results, Run, SECONDS, Status, gather};
use crate::Result;
use crate::error::require;
use crate::statistics::Sample;

/// The version of a comparison's JSON.
const FORMAT: u32 = 1;
const USUAL_BASELINE: &str = "sgd";
const MAX_ARMS: usize = 10_000;
/// Arms × metrics, and runs × metrics.
const MAX_SUMMARIES: usize = 200_000;
const MAX_CELLS: usize = 5_000_000;

/// All that `compare` shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    format: u32,
    /// The method that was asked for as the baseline.
    pub baseline: String,
    /// The figures' names, in order.
    pub metrics: Vec<String>,
    /// Group by group.
    pub arms: Vec<Arm>,
    /// Each arm against its baseline, metric by metric.
    pub comparisons: Vec<Difference>,
    /// Each metric against the generalisation gap.
    pub correlations: Vec<Correlation>,
    /// Arm by arm.
    pub runs: Vec<Run>,
    /// What a reader should know besides.
    pub notes: Vec<String>,
}

/// The runs that differ in their seed alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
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

/// One metric of one arm.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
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

/// Holds each arm against `baseline` or, if none is named, against `sgd` where there is one.
pub fn compare(results: &Results, baseline: Option<&str>) -> Result<Comparison> {
    let groups = gather(&results.runs, |run| &run.group);
    let groups: Vec<_> = groups.into_iter().map(|it| gather(it, |run| &run.method)).collect();
    let (arms, metrics) = (groups.iter().map(Vec::len).sum::<usize>(), results.metrics.len());
    require!(
        arms <= MAX_ARMS
            && arms * metrics <= MAX_SUMMARIES
            && results.runs.len() * metrics <= MAX_CELLS,
        "there are {} runs in {arms} arms, with {metrics} metrics; the limits are {MAX_ARMS} arms, \
         {MAX_SUMMARIES} arms × metrics and {MAX_CELLS} runs × metrics",
        results.runs.len()
    );
    let wanted = baseline.unwrap_or(USUAL_BASELINE).to_lowercase();
    let answers =
        |run: &Run| [&run.method, &run.family].iter().any(|it| it.to_lowercase() == wanted);
    if let Some(name) = baseline {
        let names: BTreeSet<&str> = results.runs.iter().map(|run| run.method.as_str()).collect();
        let names = names.into_iter().take(30).collect::<Vec<_>>().join(", ");
        require!(
            results.runs.iter().any(answers),
            "there is no baseline `{name}`; choose from {names}"
        );
    }
    let mut all = Comparison {
        format: FORMAT,
        baseline: baseline.unwrap_or(USUAL_BASELINE).into(),
        metrics: results.metrics.clone(),
        arms: Vec::new(),
        comparisons: Vec::new(),
        correlations: Vec::new(),
        runs: groups.iter().flatten().flatten().map(|&run| run.clone()).collect(),
        notes: results.notes.clone(),
    };
    let mut alone = Vec::new();
    for arms in &groups {
        let candidates: Vec<&[&Run]> =
            arms.iter().map(Vec::as_slice).filter(|it| answers(it[0])).collect();
        let mut pairs = Vec::new();
        for arm in arms {
            let against = nearest(arm[0], &candidates, &wanted);
            if against.is_none() && !answers(arm[0]) {
                alone.push(arm[0].method.as_str());
            }
            all.arms.push(Arm::of(arm, against, &results.metrics));
            pairs.extend(against.map(|against| [arm.as_slice(), against]));
        }
        for metric in &results.metrics {
            all.comparisons.extend(Difference::family(&pairs, metric));
        }
        all.correlations.extend(Correlation::all(&arms.concat(), &results.metrics));
    }
    if let (Some(first), 2..) = (alone.first(), arms) {
        let others =
            if alone.len() > 1 { format!(" and {} more", alone.len() - 1) } else { String::new() };
        all.notes.push(format!(
            "No test for {first}{others}: its group has no single `{}` arm to hold it against. --baseline names another.",
            all.baseline
        ));
    }
    Ok(all)
}

/// The baseline of `run`'s arm: the candidate with that very name or, where the baseline is itself
/// swept, the one that differs in the fewest settings.
fn nearest<'a>(run: &Run, candidates: &[&'a [&'a Run]], name: &str) -> Option<&'a [&'a Run]> {
    let distance = |other: &Run| {
        let differs = |(key, value): &(&String, &String)| {
            other.settings.get(*key).is_some_and(|it| it != *value)
        };
        (other.method.to_lowercase() != name, run.settings.iter().filter(differs).count())
    };
    let least = candidates.iter().map(|arm| distance(arm[0])).min()?;
    let mut best = candidates.iter().copied().filter(|arm| distance(arm[0]) == least);
    best.next().filter(|arm| best.next().is_none() && arm[0].method != run.method)
}

impl Arm {
    fn of(runs: &[&Run], baseline: Option<&[&Run]>, metrics: &[String]) -> Self {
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
