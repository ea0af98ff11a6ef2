//! The figures behind a page's charts: runs summed up along an axis.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::measure::{EDGE, TOP_EIGENVALUE};

use super::record::Record;
use crate::comparison::{Arm, Published};
pub use crate::figures::spread::{Spread, spreads};
use crate::runs::{VALIDATION_SCORES, group_by};

/// Names and digests, which may happen to read as numbers.
const NOT_SWEPT: [&str; 2] = ["init", "data"];

/// A value to keep for drawing: `None` if it overflows.
pub fn kept(value: f64) -> Option<f32> {
    Some(value as f32).filter(|it| it.is_finite())
}

/// A value to draw: NaN if it overflowed.
pub fn drawn(value: Option<f32>) -> f64 {
    value.map_or(f64::NAN, f64::from)
}

impl Record {
    /// The epochs trained, counted from 1, against the figure of that name. A test score that is
    /// absent was not taken: one that overflows ends the run.
    pub fn curve(&self, name: &str) -> Vec<[f64; 2]> {
        if let Some(logged) = self.log.as_ref().and_then(|it| it.curves.get(name)) {
            return logged.iter().map(|&(at, value)| [at, drawn(value)]).collect();
        }
        let values = self.curves.get(name).into_iter().flatten();
        let stride = f64::from(self.stride.unwrap_or(1));
        let is_score = name.starts_with("test_") || VALIDATION_SCORES.contains(&name);
        let taken = (1..).zip(values).filter(|it| it.1.is_some() || !is_score);
        taken.map(|(place, &value)| [f64::from(place) * stride, drawn(value)]).collect()
    }

    /// The curves of [`TOP_EIGENVALUE`] and [`EDGE`], at the epochs at which they were taken.
    pub fn curvature(&self) -> [Vec<[f64; 2]>; 2] {
        [TOP_EIGENVALUE, EDGE]
            .map(|name| self.curve(name).into_iter().filter(|it| it[1].is_finite()).collect())
    }

    /// A [curve](Self::curve) from the FSFP paper's Table 9, if this run has the settings of its ResNet-18.
    pub fn papers_curve(&self, name: &str) -> Option<[[f64; 2]; 5]> {
        Published::progress(&self.settings, name)
    }
}

/// One bin of a reliability diagram, over the examples of several runs together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PooledBin {
    /// Their mean confidence.
    pub confidence: f64,
    /// The fraction that are right.
    pub accuracy: f64,
    /// Their share of all examples.
    pub share: f64,
}

/// The bins that hold any example, in rising order.
pub fn reliability(runs: &[&Record]) -> Vec<PooledBin> {
    let mut bins: Vec<_> = runs.iter().flat_map(|run| &run.predictions.reliability).collect();
    bins.sort_by(|a, b| a.low.total_cmp(&b.low));
    let all: f64 = bins.iter().map(|bin| bin.examples as f64).sum();
    let pooled = bins.chunk_by(|a, b| a.low == b.low).map(|same| {
        let sums = same.iter().fold([0.0; 3], |[count, confidence, accuracy], bin| {
            let weight = bin.examples as f64;
            [count + weight, confidence + weight * bin.confidence, accuracy + weight * bin.accuracy]
        });
        PooledBin {
            confidence: sums[1] / sums[0],
            accuracy: sums[2] / sums[0],
            share: sums[0] / all,
        }
    });
    pooled.collect()
}

/// Runs of one method that differ in one numeric setting alone, besides their seeds.
#[derive(Debug, PartialEq)]
pub struct Sweep<'a> {
    /// The method, and any other swept settings that these runs share.
    pub name: String,
    /// Each run, with its value of the setting.
    pub runs: Vec<(f64, &'a Record)>,
}

/// The levels to beat on a chart of `sweeps`: each of the `arms` that is the baseline of a whole
/// sweep, and is not on the chart already.
pub fn levels<'a>(sweeps: &[Sweep<'_>], arms: &[&'a Arm]) -> Vec<&'a Arm> {
    let by_name: BTreeMap<&String, &Arm> = arms.iter().map(|&it| (&it.method, it)).collect();
    let mut drawn: BTreeSet<&String> =
        sweeps.iter().flat_map(|it| &it.runs).map(|it| &it.1.method).collect();
    let level = |sweep: &Sweep<'_>| {
        let mut baselines =
            sweep.runs.iter().map(|it| by_name.get(&it.1.method)?.baseline.as_ref());
        let first = baselines.next()??;
        by_name.get(first).copied().filter(|_| baselines.all(|it| it == Some(first)))
    };
    sweeps.iter().filter_map(level).filter(|&it| drawn.insert(&it.method)).collect()
}

/// The sweeps among `runs`, by the setting that they vary.
pub fn sweeps<'a>(runs: &[&'a Record]) -> BTreeMap<&'a str, Vec<Sweep<'a>>> {
    let mut sweeps = BTreeMap::<&str, Vec<Sweep<'_>>>::new();
    let method = |run: &'a Record| run.settings.get("method").unwrap_or(&run.family);
    for family in group_by(runs.iter().copied(), |&run| method(run)) {
        let mut keys: BTreeSet<&String> = family.iter().flat_map(|it| it.settings.keys()).collect();
        keys.retain(|&key| {
            family.iter().any(|it| it.settings.get(key) != family[0].settings.get(key))
        });
        for &key in keys.iter().filter(|it| !NOT_SWEPT.contains(&it.as_str())) {
            let name = |run: &&'a Record| {
                let others = keys.iter().filter(|&&it| it != key);
                let others =
                    others.filter_map(|&it| Some(format!("-{it}={}", run.settings.get(it)?)));
                method(run).clone() + &others.collect::<String>()
            };
            for line in group_by(family.iter().copied(), name) {
                let value = |run: &&'a Record| Some((run.settings.get(key)?.parse().ok()?, *run));
                let runs: Vec<(f64, &Record)> = line.iter().filter_map(value).collect();
                if runs.iter().any(|it| it.0 != runs[0].0) {
                    sweeps.entry(key).or_default().push(Sweep { name: name(&line[0]), runs });
                }
            }
        }
    }
    sweeps
}
