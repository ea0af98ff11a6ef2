//! Each run's time average, as it gathers epochs.

use flatlab_web::chart::Axis;

use super::{Set, grouped, with_sets};
use crate::sections::marks::bundled;
use crate::sections::{Figure, Section};

/// The most epochs along a line.
const MOST_POINTS: usize = 250;

pub const SECTION: Section = Section {
    id: "averages",
    title: "Do the time averages settle?",
    lead: "A faint line is one run's test loss, averaged from the end of the run-up, and a bold line their \
           mean. β is about the lines' spread at the right. While they still slope or close in, longer \
           runs would change it.",
    needs: "",
    figures: |state| with_sets(state, figures),
    controls: None,
};

fn figures(sets: &[Set<'_>]) -> Vec<Option<Figure>> {
    let which = |it: &Set<'_>| it.level().unwrap_or(it.label.into());
    let figure = |sets: Vec<&Set<'_>>| {
        let marks = bundled(sets.iter().map(|it| (it.label, it.colour, lines(it))).collect());
        let axes = [Axis::count("epochs trained"), Axis::new("average test loss")];
        Figure::new(format!("Running averages: {}", which(sets[0])), axes, marks)
    };
    grouped(sets, which).into_iter().map(figure).collect()
}

/// Thinned from the last epoch backwards, so that each ends at its run's time average.
fn lines(set: &Set<'_>) -> Vec<Vec<[f64; 2]>> {
    let line = |averages: Vec<f64>| {
        let kept = averages.iter().enumerate().rev().step_by(averages.len().div_ceil(MOST_POINTS));
        kept.map(|(place, &it)| [(set.series.run_up + place + 1) as f64, it]).collect()
    };
    set.series.running_averages().into_iter().map(line).collect()
}
