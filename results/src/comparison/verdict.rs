//! The whole verdict on some results: each arm's figures, the differences, and the correlations.

use std::collections::BTreeSet;

use flatlab_shared::{Result, require};
use serde::Serialize;

use super::arm::Arm;
use super::baseline::{answers_to, baselines};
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
    let answers = |run: &Run| answers_to(run, &wanted);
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
        let firsts: Vec<&Run> = arms.iter().map(|arm| arm[0]).collect();
        let (places, mut pairs) = (baselines(&firsts, &wanted), Vec::new());
        let serving: BTreeSet<usize> = places.iter().flatten().copied().collect();
        for (place, arm) in arms.iter().enumerate() {
            let against = places[place].map(|it| arms[it].as_slice());
            if against.is_none() && !answers(arm[0]) && !serving.contains(&place) {
                alone.push(arm[0].method.as_str());
            }
            all.arms.push(Arm::of(arm, against, &results.metrics));
            pairs.extend(against.map(|against| [arm.as_slice(), against]));
        }
        for metric in &results.metrics {
            all.comparisons.extend(Difference::family(&pairs, metric));
        }
        all.correlations.extend(Correlation::all(arms, &results.metrics));
    }
    if let (Some(first), 2..) = (alone.first(), arms) {
        let others =
            if alone.len() > 1 { format!(" and {} more", alone.len() - 1) } else { String::new() };
        let lack = if all.runs.iter().any(answers) {
            "has its data and label noise, and is nearest in its other settings"
        } else {
            "is here to be the baseline"
        };
        all.notes.push(format!(
            "No test for {first}{others}: no single `{}` arm {lack}. --baseline names another.",
            all.baseline
        ));
    }
    Ok(all)
}
