//! The whole verdict on some results: each arm's figures, the differences, and the correlations.

use std::collections::BTreeSet;

use flatlab_shared::{Result, require};
use serde::Serialize;

use super::arm::Arm;
use super::baseline::{USUAL_BASELINE, answers_to, baselines, stand_in};
use super::correlation::Correlation;
use super::difference::Difference;
use super::selection::{Selection, untuned};
use crate::runs::{Group, Results, Run, group_by, label};

/// The version of a comparison's JSON.
const FORMAT: u32 = 1;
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
    /// The arms that were chosen on validation images. Their rivals meet no baseline.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub selections: Vec<Selection>,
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
    /// Each group, with the method or arm that is its baseline, in lower case.
    #[serde(skip)]
    pub baselines: Vec<(Group, String)>,
}

/// The baselines in `asked`, in lower case: a name, or several with commas between.
fn names_in(asked: &str, runs: &[Run]) -> Result<Vec<String>> {
    let exists = |name: &str| {
        let name = name.to_lowercase();
        runs.iter().any(|run| answers_to(run, &name))
    };
    let names = if exists(asked) { vec![asked] } else { asked.split(',').map(str::trim).collect() };
    for name in &names {
        require!(exists(name), "there is no baseline `{name}`; choose from {}", {
            let names: BTreeSet<&str> = runs.iter().map(|run| run.method.as_str()).collect();
            names.into_iter().take(30).collect::<Vec<_>>().join(", ")
        });
    }
    Ok(names.into_iter().map(str::to_lowercase).collect())
}

/// The place of each arm's baseline, where the arms that are out neither have one nor are one.
fn baselines_without(
    arms: &[&Run],
    name: &str,
    is_out: impl Fn(&Run) -> bool,
) -> Vec<Option<usize>> {
    let kept: Vec<usize> = (0..arms.len()).filter(|&place| !is_out(arms[place])).collect();
    let runs: Vec<Run> = kept.iter().map(|&place| untuned(arms[place])).collect();
    let mut places = vec![None; arms.len()];
    for (&own, baseline) in kept.iter().zip(baselines(&Vec::from_iter(&runs), name)) {
        places[own] = baseline.map(|place| kept[place]);
    }
    places
}

/// Holds each arm against `baseline` or, if none is named, against `sgd` where there is one.
///
/// Of several baselines, with commas between, each group takes the first that it has. A group that has
/// none, beside one that has, takes one of its own, and `inferred` says which.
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
    let wanted =
        baseline.map_or(Ok(vec![USUAL_BASELINE.into()]), |it| names_in(it, &results.runs))?;
    let is_present = results.runs.iter().any(|run| answers_to(run, &wanted[0]));
    let mut all = Comparison {
        format: FORMAT,
        baseline: baseline.unwrap_or(USUAL_BASELINE).into(),
        metrics: results.metrics.clone(),
        arms: Vec::new(),
        selections: Vec::new(),
        comparisons: Vec::new(),
        correlations: Vec::new(),
        runs: groups.iter().flatten().flatten().map(|&run| run.clone()).collect(),
        notes: results.notes.clone(),
        inferred: results.inferred.clone(),
        baselines: Vec::new(),
    };
    let mut alone = Vec::new();
    for arms in &groups {
        let firsts: Vec<&Run> = arms.iter().map(|arm| arm[0]).collect();
        let own = wanted.iter().find(|name| firsts.iter().any(|run| answers_to(run, name)));
        let other = stand_in(&firsts).filter(|_| own.is_none() && is_present);
        all.inferred.extend(other.map(|name| {
            let (group, asked) = (label(&firsts[0].group), &all.baseline);
            let place = if group.is_empty() { group } else { group + ": " };
            format!("{place}`{name}` is the baseline, for want of `{asked}`. --baseline A,B names one for each group.")
        }));
        let name = other.map_or_else(|| own.unwrap_or(&wanted[0]).clone(), str::to_lowercase);
        let (selections, mut pairs) = (Selection::all(arms), Vec::new());
        // An arm that is named as the baseline stays in, unless that is the name of its whole sweep.
        let is_out = |run: &Run| {
            selections.iter().any(|it| it.passes_over(&run.method))
                && (run.method.to_lowercase() != name || run.method == run.family)
        };
        let places = baselines_without(&firsts, &name, is_out);
        let serving: BTreeSet<usize> = places.iter().flatten().copied().collect();
        for (place, arm) in arms.iter().enumerate() {
            let against = places[place].map(|it| arms[it].as_slice());
            let needs_none =
                answers_to(arm[0], &name) || serving.contains(&place) || is_out(arm[0]);
            if against.is_none() && !needs_none {
                alone.push(arm[0].method.as_str());
            }
            all.arms.push(Arm::of(arm, against, &results.metrics));
            pairs.extend(against.map(|against| [arm.as_slice(), against]));
        }
        for metric in &results.metrics {
            all.comparisons.extend(Difference::family(&pairs, metric));
        }
        all.correlations.extend(Correlation::all(arms, &results.metrics));
        all.selections.extend(selections);
        all.baselines.push((firsts[0].group.clone(), name));
    }
    if all.selections.is_empty() && results.runs.iter().any(|run| run.select.is_some()) {
        all.notes.push(
            "`select` chose nothing. It chooses within a sweep, and not among arms with names of their own."
                .into(),
        );
    }
    if let (Some(first), 2..) = (alone.first(), arms) {
        let others =
            if alone.len() > 1 { format!(" and {} more", alone.len() - 1) } else { String::new() };
        let lack = if is_present {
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
