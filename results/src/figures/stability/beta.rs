//! β, what it depends on, and the bound that follows from it.

use super::sets::{SeriesSet, form_a_grid, grouped, in_rows};
use crate::chart::{Axis, Figure, Kind, Mark};
use crate::colour::Colour;
use crate::figures::marks::{log_if_wide, within_row};
use crate::titles;

/// β of each set, β by label noise, and the time averages behind it.
pub fn figures(sets: &[SeriesSet<'_>]) -> Vec<Figure> {
    [each(sets), by_noise(sets), spread(sets)].into_iter().flatten().collect()
}

fn each(sets: &[SeriesSet<'_>]) -> Option<Figure> {
    let axis = |marks: &[Mark]| log_if_wide(Axis::new("β").covering([0.0]), marks, 0);
    in_rows("β of each series", axis, sets, |&SeriesSet { found, colour, .. }, row| {
        let point = |value: f64| [value, row as f64];
        let ends = found.beta_interval.into_iter().flatten().map(point);
        vec![
            Kind::Intervals.of("95% interval", colour, ends),
            Kind::Dots.of("β", colour, found.beta.map(point)),
        ]
    })
}

fn by_noise(sets: &[SeriesSet<'_>]) -> Option<Figure> {
    let mut lines = grouped(sets, |it| it.series.method.as_ref());
    lines.retain(|it| it.len() > 1 && form_a_grid(it.iter().map(|it| it.series)));
    let mut marks = Vec::new();
    for mut line in lines {
        let noise = |it: &SeriesSet<'_>| it.series.label_noise.unwrap_or(0.0);
        line.sort_by(|a, b| noise(a).total_cmp(&noise(b)));
        let name = line[0].series.method.as_deref().unwrap_or("β");
        let colour =
            if line[0].compares_methods { line[0].colour } else { Colour::of_method(name) };
        let name = titles::series(line[0].series, name);
        let ends =
            line.iter().filter_map(|it| Some(it.found.beta_interval?.map(|y| [noise(it), y])));
        let points = Vec::from_iter(line.iter().filter_map(|it| Some([noise(it), it.found.beta?])));
        marks.insert(0, Kind::Band.of(format!("{name}, 95% interval"), colour, ends.flatten()));
        marks.push(Kind::Dots.of("", colour, points.clone()));
        marks.push(Kind::Line.of(name, colour, points));
    }
    let axes =
        [Axis::percent("label noise"), log_if_wide(Axis::new("β").covering([0.0]), &marks, 1)];
    Figure::new("β by label noise".into(), axes, marks)
}

/// What β sums up.
fn spread(sets: &[SeriesSet<'_>]) -> Option<Figure> {
    let axis = |_: &[Mark]| Axis::new("distance from the series' mean");
    in_rows(
        "Each run's time average",
        axis,
        sets,
        |&SeriesSet { series, found, colour, .. }, row| {
            let each = found.time_averages.iter().enumerate().filter(|_| found.runs > 1);
            let points =
                each.map(|(run, it)| [it - found.test_loss, within_row(row, run, found.runs)]);
            let names = series.runs.iter().map(|it| it.name.clone());
            vec![Kind::Dots.of("runs", colour, points).with_remarks(names)]
        },
    )
}

/// The generalisation gap beside Theorem 1's bound on it.
pub fn bound(sets: &[SeriesSet<'_>]) -> Option<Figure> {
    let axis = |marks: &[Mark]| log_if_wide(Axis::new("loss").covering([0.0]), marks, 0);
    in_rows("The gap beside Theorem 1's bound", axis, sets, |set, row| {
        let (found, point) = (set.found.generalisation, |value: f64| [value, row as f64]);
        let remark = found.and_then(|it| it.vacuous?.then(|| "vacuous".to_owned()));
        let bound = found.and_then(|it| it.bound).map(point);
        let room = bound.and(set.series.risk).and_then(|it| Some(it.loss_cap? - it.train_loss));
        vec![
            Kind::Dots.of("gap", set.colour, found.map(|it| point(it.gap))),
            Kind::Rings.of("bound", set.colour, bound).with_remarks(remark),
            Kind::Ticks.of("vacuous from", set.colour, room.map(point)),
        ]
    })
}
