//! Whether a measure ranks runs as their generalisation gaps do.

use flatlab_shared::statistics::spearman;
use serde::Serialize;

use crate::runs::{GAP, Group, Run, SECONDS};

/// The gap's own terms, and the cost, explain nothing.
const NOT_MEASURES: [&str; 4] = [GAP, "train_accuracy", "test_accuracy", SECONDS];

/// Spearman's correlation of a metric with the gap, over all of a group's arms together.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Correlation {
    /// The group.
    pub group: Group,
    /// The metric.
    pub metric: String,
    /// The runs that have both.
    pub runs: usize,
    /// `None` below three runs, or if either does not vary.
    pub rho: Option<f64>,
    /// Two-sided, by the t approximation, which is rough below ten runs.
    pub p: Option<f64>,
}

impl Correlation {
    pub(super) fn all(runs: &[&Run], metrics: &[String]) -> Vec<Self> {
        let of = |metric: &String| {
            let pairs = runs.iter().filter_map(|run| Some([run.value(metric)?, run.value(GAP)?]));
            let pairs: Vec<[f64; 2]> = pairs.collect();
            let (rho, p) = spearman(&pairs).unzip();
            Self { group: runs[0].group.clone(), metric: metric.clone(), runs: pairs.len(), rho, p }
        };
        let measures = metrics.iter().filter(|it| !NOT_MEASURES.contains(&it.as_str()));
        measures.map(of).filter(|it| it.runs > 0).collect()
    }
}
