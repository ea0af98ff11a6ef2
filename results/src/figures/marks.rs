//! The ways in which many charts draw a method's runs.

use super::spread::spreads;
use crate::chart::{Axis, Kind, Mark};
use crate::colour::Colour;

/// With more runs than this in a chart, their bands stand for them.
const MAX_FAINT_LINES: usize = 30;
/// Values that span this ratio are drawn on a logarithmic scale.
const WIDE: f64 = 30.0;

/// Points, each x and then y.
pub type Line = Vec<[f64; 2]>;

/// For each set of lines, with its name and colour: a band over them, each one faintly, and their
/// mean on top.
pub fn mean_lines(sets: Vec<(&str, Colour, Vec<Line>)>) -> Vec<Mark> {
    let shows_each = sets.iter().map(|it| it.2.len()).sum::<usize>() <= MAX_FAINT_LINES;
    let (mut below, mut above) = (Vec::new(), Vec::new());
    for (name, colour, lines) in sets {
        let spreads = spreads(lines.iter().flatten().copied());
        // One epoch makes no line.
        let kind = if spreads.len() == 1 { Kind::Dots } else { Kind::Line };
        above.push(kind.of(name, colour, spreads.iter().map(|it| [it.at, it.mean])));
        if lines.len() > 1 {
            let ends = spreads.iter().flat_map(|it| it.range.map(|end| [it.at, end]));
            below.push(Kind::Band.of(format!("{name}, range"), colour, ends));
            let each = lines.into_iter().filter(|_| shows_each);
            below.extend(each.map(|line| Kind::Faint.of("", colour, line)));
        }
    }
    below.into_iter().chain(above).collect()
}

/// Where the `index`th of `count` runs stands within `row`, so that equal values hide no run.
pub fn within_row(row: usize, index: usize, count: usize) -> f64 {
    row as f64 + 0.6 * ((index as f64 + 0.5) / count as f64 - 0.5)
}

/// `axis`, made logarithmic if the marks' values along it (0 for x, 1 for y) call for that.
pub fn log_if_wide(axis: Axis, marks: &[Mark], along: usize) -> Axis {
    let values = marks.iter().flat_map(|it| &it.points).map(|it| it[along]);
    let [least, most] = values.fold([f64::MAX, 0.0], |[a, b], it| [a.min(it), f64::max(b, it)]);
    if least > 0.0 && most > WIDE * least { axis.logarithmic() } else { axis }
}
