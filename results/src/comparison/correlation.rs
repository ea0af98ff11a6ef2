//! Whether a measure ranks the runs of an arm as their generalisation gaps do.

use flatlab_shared::statistics::{LEVEL, holm, spearman, spearman_within};
use serde::Serialize;

use super::replicates::replicates;
use crate::runs::{GAP, Group, Run, SECONDS, is_accuracy};

/// The gap's own terms, and the cost, explain nothing.
const NOT_MEASURES: [&str; 2] = [GAP, SECONDS];
/// Those that go with the gap, but are scores, and so are no candidates for explaining it: the NLL
/// and the ECE on the test split, or on any other held-out data that has all three.
fn is_score(metric: &str, all: &[String]) -> bool {
    let has = |data: &str, score: &str| all.contains(&format!("{data}_{score}"));
    metric.strip_suffix("_nll").or(metric.strip_suffix("_ece")).is_some_and(|data| {
        data == "test"
            || (data != "train" && ["accuracy", "nll", "ece"].iter().all(|it| has(data, it)))
    })
}

/// Spearman's correlation of a metric with the gap, within a group's arms.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Correlation {
    /// The group.
    pub group: Group,
    /// The metric.
    pub metric: String,
    /// The independent runs that have both.
    pub runs: usize,
    /// See [`spearman_within`].
    pub rho: Option<f64>,
    /// Two-sided, by the t approximation, which is rough below ten runs.
    pub p: Option<f64>,
    /// That under Holm's correction over the group's measures. A score has none.
    pub holm_p: Option<f64>,
    /// Over all arms together. It may only show that the arms differ in both, so it has no test.
    pub pooled_rho: Option<f64>,
}

impl Correlation {
    pub(super) fn all(arms: &[Vec<&Run>], metrics: &[String]) -> Vec<Self> {
        let measures =
            metrics.iter().filter(|it| !NOT_MEASURES.contains(&it.as_str()) && !is_accuracy(it));
        let mut all: Vec<Self> =
            measures.map(|it| Self::of(arms, it)).filter(|it| it.runs > 0).collect();
        let tested = all.iter_mut().filter(|it| !is_score(&it.metric, metrics));
        let (ps, places): (Vec<f64>, Vec<_>) =
            tested.filter_map(|it| Some((it.p?, &mut it.holm_p))).unzip();
        places.into_iter().zip(holm(&ps)).for_each(|(place, p)| *place = Some(p));
        all
    }

    fn of(arms: &[Vec<&Run>], metric: &str) -> Self {
        let points = |arm: &Vec<&Run>| {
            replicates(arm, [metric, GAP]).into_iter().map(|it| (it.seed, it.means)).collect()
        };
        let points: Vec<Vec<_>> = arms.iter().map(points).collect();
        let pooled: Vec<[f64; 2]> = points.iter().flatten().map(|it| it.1).collect();
        let (rho, p) = spearman_within(&points).unzip();
        Self {
            group: arms[0][0].group.clone(),
            metric: metric.into(),
            runs: pooled.len(),
            rho,
            p,
            holm_p: None,
            pooled_rho: spearman(&pooled).map(|it| it.0),
        }
    }

    /// At 5%, after Holm's correction.
    pub(crate) fn is_significant(&self) -> bool {
        self.holm_p.is_some_and(|it| it < LEVEL)
    }
}
