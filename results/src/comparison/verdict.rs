//! The whole verdict on some results: each arm's figures, the differences, and the correlations.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::{Result, require};
use serde::Serialize;

use super::arm::Arm;
use super::correlation::Correlation;
use super::difference::Difference;
use crate::runs::{Results, Run, group_by};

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
    /// See [`Results::inferred`].
    pub inferred: Vec<String>,
}

/// Holds each arm against `baseline` or, if none is named, against `sgd` where there is one.
pub fn compare(results: &Results, baseline: Option<&str>) -> Result<Comparison> {
    let groups = group_by(&results.runs, |run| &run.group);
    let groups: Vec<_> = groups.into_iter().map(|it| group_by(it, |run| &run.method)).collect();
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
        inferred: results.inferred.clone(),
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
