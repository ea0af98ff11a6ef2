//! Adds scores on other data to the runs' figures. A column holds only scores on the same images.

use super::discovered::DiscoveredRun;
use crate::runs::group_by;

/// Of one group's finished `runs`. Returns the metrics' names, and a note on the images behind each.
pub(super) fn add(runs: &mut [&mut DiscoveredRun]) -> (Vec<String>, Vec<String>) {
    let taken = runs.iter_mut().map(|run| std::mem::take(&mut run.evaluations)).enumerate();
    let all: Vec<_> =
        taken.flat_map(|(run, own)| own.into_iter().map(move |it| (run, it))).collect();
    let (mut names, mut notes) = (Vec::new(), Vec::new());
    for named in group_by(&all, |(_, it)| &it.name) {
        let mut sets = group_by(named, |(_, it)| (&it.subject.data_digest, &it.data));
        sets.sort_by_key(|set| usize::MAX - set.len());
        let (_, first) = sets[0][0];
        names.extend(first.figures().map(|(name, _)| name));
        notes.push(format!("Scores `{}`: {}.", first.name, first.data));
        for (run, evaluation) in &sets[0] {
            runs[*run].run.metrics.extend(evaluation.figures());
        }
        for (run, _) in sets[1..].iter().flatten() {
            runs[*run].add_problem(&format!(
                "its `{}` scores are of other images, and are left out",
                first.name
            ));
        }
    }
    (names, notes)
}
