//! Each run's time average, as it gathers epochs.

use super::sets::{SeriesSet, grouped};
use crate::chart::{Axis, Figure};
use crate::figures::marks::mean_lines;

/// The most epochs along a line.
const MOST_POINTS: usize = 250;

/// A chart for each set or, where methods are compared, for each level of label noise.
pub fn figures(sets: &[SeriesSet<'_>]) -> Vec<Figure> {
    let which = |it: &SeriesSet<'_>| it.level().unwrap_or(it.label.clone());
    let figure = |sets: Vec<&SeriesSet<'_>>| {
        let marks =
            mean_lines(sets.iter().map(|it| (it.label.as_str(), it.colour, lines(it))).collect());
        let axes = [Axis::count("epochs trained"), Axis::new("average test loss")];
        Figure::new(format!("Running averages: {}", which(sets[0])), axes, marks).map(|it| {
            it.with_note("Since the run-up. A band spans the runs, and a bold line is their mean.")
        })
    };
    grouped(sets, which).into_iter().filter_map(figure).collect()
}

/// Thinned from the last epoch backwards, so that each ends at its run's time average.
fn lines(set: &SeriesSet<'_>) -> Vec<Vec<[f64; 2]>> {
    let line = |averages: Vec<f64>| {
        let kept = averages.iter().enumerate().rev().step_by(averages.len().div_ceil(MOST_POINTS));
        kept.map(|(place, &it)| [(set.series.run_up + place + 1) as f64, it]).collect()
    };
    set.series.running_averages().into_iter().map(line).collect()
}
