//! The unit of every test: an independent run. Runs of one arm that share a seed are one such unit.

use flatlab_shared::statistics::Sample;

#[cfg(feature = "folders")]
use crate::runs::Seed;
use crate::runs::{Run, group_by};

/// What tells a run that leaves out `example` from the others of its `seed`.
#[cfg(feature = "folders")]
pub(crate) fn seed_without(seed: &Seed, example: usize) -> Seed {
    Seed::Text(format!("{seed}{}{example}", Seed::WITHOUT))
}

/// The runs of one arm that share a seed, or one run that has none.
pub(super) struct Replicate<const N: usize> {
    pub(super) seed: Option<String>,
    /// How many runs it stands for.
    pub(super) runs: usize,
    /// Their mean in each metric.
    pub(super) means: [f64; N],
}

/// Those of an arm's `runs` that have all of `metrics`.
pub(super) fn replicates<const N: usize>(runs: &[&Run], metrics: [&str; N]) -> Vec<Replicate<N>> {
    let seed = |run: &Run| run.seed_and_example().0;
    let runs = runs.iter().filter(|run| metrics.iter().all(|it| run.value(it).is_some()));
    let sets = group_by(runs.enumerate(), |(place, run)| seed(run).ok_or(*place));
    let replicate = |set: Vec<(usize, &&Run)>| {
        let mean = |metric: &str| {
            let values: Vec<f64> = set.iter().filter_map(|it| it.1.value(metric)).collect();
            Sample::of(&values).expect("each run has the metric").mean
        };
        Replicate { seed: seed(set[0].1), runs: set.len(), means: metrics.map(mean) }
    };
    sets.into_iter().map(replicate).collect()
}
