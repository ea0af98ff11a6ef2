//! The whole verdict on some results: each arm's figures, the differences, and the correlations.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::Result;
use flatlab_shared::require;
use flatlab_shared::statistics::Sample;
use serde::Serialize;

use super::{Correlation, Difference, Group, Published, Results, Run, SECONDS, Status, gather};

/// The version of a comparison's JSON.
const FORMAT: u32 = 1;
const USUAL_BASELINE: &str = "sgd";
const MAX_ARMS: usize = 10_000;
/// Arms × metrics, and runs × metrics.
const MAX_SUMMARIES: usize = 200_000;
const MAX_CELLS: usize = 5_000_000;

/// All that `compare` shows.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
        let candidates = arms.iter().enumerate().filter(|(_, arm)| answers(arm[0]));
        let candidates: Vec<_> = candidates
            .map(|(place, arm)| (place, arm[0].method.to_lowercase() != wanted))
            .collect();
        let (settings, mut pairs) = (numbered_settings(arms), Vec::new());
        for (place, arm) in arms.iter().enumerate() {
            let against = nearest(place, &candidates, &settings).map(|it| arms[it].as_slice());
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

/// Each arm's settings, as numbers that are equal where the values are, and 0 where one is not set.
fn numbered_settings(arms: &[Vec<&Run>]) -> Vec<Vec<u32>> {
    let keys: BTreeSet<&String> = arms.iter().flat_map(|arm| arm[0].settings.keys()).collect();
    let mut numbers = BTreeMap::new();
    let mut number = |value| {
        let next = numbers.len() as u32 + 1;
        *numbers.entry(value).or_insert(next)
    };
    arms.iter()
        .map(|arm| {
            keys.iter().map(|&key| arm[0].settings.get(key).map_or(0, &mut number)).collect()
        })
        .collect()
}

/// The place of an arm's baseline: the one candidate that differs from it in the fewest settings.
/// Each candidate is a place, and whether only its family has the baseline's name, which breaks a tie.
fn nearest(own: usize, candidates: &[(usize, bool)], settings: &[Vec<u32>]) -> Option<usize> {
    let differs =
        |(&a, &b): (&u32, &u32)| u32::from(a != b) * u32::from(a != 0) * u32::from(b != 0);
    let rank = |&(place, by_family): &(usize, bool)| {
        (settings[own].iter().zip(&settings[place]).map(differs).sum::<u32>(), by_family)
    };
    let ranks: Vec<_> = candidates.iter().map(rank).collect();
    let least = ranks.iter().min()?;
    let mut best = candidates.iter().zip(&ranks).filter(|it| it.1 == least).map(|it| it.0.0);
    best.next().filter(|&place| best.next().is_none() && place != own)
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
