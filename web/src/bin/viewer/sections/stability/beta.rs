//! β, what it depends on, and the bound that follows from it.

use flatlab_results::colour::Colour;
use flatlab_web::chart::{Axis, Kind, Mark};

use super::{Set, form_a_grid, grouped, in_rows, with_sets};
use crate::sections::marks::{scaled, within_row};
use crate::sections::{Figure, Section};

pub const SECTION: Section = Section {
    id: "stability",
    title: "How much does one example matter?",
    lead: "The runs of a series differ in one training example. β is the mean distance between two runs' \
           time-averaged test losses, so lower is more stable. Bars and bands are 95% intervals. Chance \
           alone parts short averages too, and β includes that.",
    needs: "",
    figures: |state| with_sets(state, |sets| vec![each(sets), by_noise(sets), spread(sets)]),
    controls: None,
};

pub const BOUND: Section = Section {
    id: "bound",
    title: "The gap, and its bound",
    lead: "A dot is the distance between the time averages of the test and training losses. A ring is \
           Theorem 1's bound on it, taking this β for the true one, which is larger. A stroke is the \
           largest gap that the loss cap allows: a bound past it says nothing.",
    needs: "",
    figures: |state| with_sets(state, |sets| vec![bound(sets)]),
    controls: None,
};

fn each(sets: &[Set<'_>]) -> Option<Figure> {
    let axis = |marks: &[Mark]| scaled(Axis::new("β").covering([0.0]), marks, 0);
    in_rows("β of each series", axis, sets, |&Set { found, colour, .. }, row| {
        let point = |value: f64| [value, row as f64];
        let ends = found.beta_interval.into_iter().flatten().map(point);
        vec![
            Kind::Intervals.of("95% interval", colour, ends),
            Kind::Dots.of("β", colour, found.beta.map(point)),
        ]
    })
}

fn by_noise(sets: &[Set<'_>]) -> Option<Figure> {
    let mut lines = grouped(sets, |it| it.series.method.as_ref());
    lines.retain(|it| it.len() > 1 && form_a_grid(it.iter().map(|it| it.series)));
    let mut marks = Vec::new();
    for mut line in lines {
        let noise = |it: &Set<'_>| it.series.label_noise.unwrap_or(0.0);
        line.sort_by(|a, b| noise(a).total_cmp(&noise(b)));
        let name = line[0].series.method.as_deref().unwrap_or("β");
        let colour = if line[0].has_rivals { line[0].colour } else { Colour::of_method(name) };
        let ends =
            line.iter().filter_map(|it| Some(it.found.beta_interval?.map(|y| [noise(it), y])));
        let points = Vec::from_iter(line.iter().filter_map(|it| Some([noise(it), it.found.beta?])));
        marks.insert(0, Kind::Band.of(format!("{name}, 95% interval"), colour, ends.flatten()));
        marks.push(Kind::Dots.of("", colour, points.clone()));
        marks.push(Kind::Line.of(name, colour, points));
    }
    let axes = [Axis::percent("label noise"), scaled(Axis::new("β").covering([0.0]), &marks, 1)];
    Figure::new("β by label noise".into(), axes, marks)
}

/// What β sums up.
fn spread(sets: &[Set<'_>]) -> Option<Figure> {
    let axis = |_: &[Mark]| Axis::new("distance from the series' mean");
    in_rows("Each run's time average", axis, sets, |&Set { series, found, colour, .. }, row| {
        let each = found.time_averages.iter().enumerate().filter(|_| found.runs > 1);
        let points = each.map(|(run, it)| [it - found.test_loss, within_row(row, run, found.runs)]);
        let names = series.runs.iter().map(|it| it.name.clone());
        vec![Kind::Dots.of("runs", colour, points).remarking(names)]
    })
}

fn bound(sets: &[Set<'_>]) -> Option<Figure> {
    let axis = |marks: &[Mark]| scaled(Axis::new("loss").covering([0.0]), marks, 0);
    in_rows("The gap beside Theorem 1's bound", axis, sets, |set, row| {
        let (found, point) = (set.found.generalisation, |value: f64| [value, row as f64]);
        let remark = found.and_then(|it| it.vacuous?.then(|| "vacuous".to_owned()));
        let room = set.series.risk.map(|it| it.loss_cap - it.train_loss);
        let bound = found.and_then(|it| it.bound).map(point);
        vec![
            Kind::Dots.of("gap", set.colour, found.map(|it| point(it.gap))),
            Kind::Rings.of("bound", set.colour, bound).remarking(remark),
            Kind::Ticks.of("vacuous from", set.colour, room.map(point)),
        ]
    })
}
