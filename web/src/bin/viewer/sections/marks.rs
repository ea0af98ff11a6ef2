//! The ways in which several sections draw a method's runs.

use flatlab_results::colour::Colour;
use flatlab_results::page::Record;
use flatlab_results::page::series::spreads;
use flatlab_web::chart::{Axis, Kind, Mark};

use crate::scene::{Arm, Scene};

/// With more runs than this in a chart, their bands stand for them.
const MAX_THREADS: usize = 30;
/// Values that span this ratio are drawn on a logarithmic scale.
const WIDE: f64 = 30.0;

type Line = Vec<[f64; 2]>;

/// For each method: a band over its runs' `line`s, a thread for each, and their mean on top.
pub fn bundles(scene: &Scene<'_>, line: impl Fn(&Record) -> Line) -> Vec<Mark> {
    let lines =
        |arm: &Arm<'_>| arm.runs.iter().map(|run| line(run)).filter(|it| !it.is_empty()).collect();
    bundled(scene.arms.iter().map(|arm| (arm.name, arm.colour, lines(arm))).collect())
}

/// The same for any sets of lines, each with its name and colour.
pub fn bundled(sets: Vec<(&str, Colour, Vec<Line>)>) -> Vec<Mark> {
    let has_threads = sets.iter().map(|it| it.2.len()).sum::<usize>() <= MAX_THREADS;
    let (mut below, mut above) = (Vec::new(), Vec::new());
    for (name, colour, lines) in sets {
        let spreads = spreads(lines.iter().flatten().copied());
        // One epoch makes no line.
        let kind = if spreads.len() == 1 { Kind::Dots } else { Kind::Line };
        above.push(kind.of(name, colour, spreads.iter().map(|it| [it.at, it.mean])));
        if lines.len() > 1 {
            let ends = spreads.iter().flat_map(|it| it.range.map(|end| [it.at, end]));
            below.push(Kind::Band.of(format!("{name}, range"), colour, ends));
            let threads = lines.into_iter().filter(|_| has_threads);
            below.extend(threads.map(|line| Kind::Thread.of("", colour, line)));
        }
    }
    below.into_iter().chain(above).collect()
}

/// For each method, a dot for every finished run that has both metrics.
pub fn scatter(scene: &Scene<'_>, metrics: [&str; 2]) -> Vec<Mark> {
    let dots = |arm: &Arm<'_>| {
        let point =
            |run: &&Record| Some(([run.value(metrics[0])?, run.value(metrics[1])?], run.which()));
        let (points, remarks): (Vec<_>, Vec<_>) = arm.runs.iter().filter_map(point).unzip();
        Kind::Dots.of(arm.name, arm.colour, points).remarking(remarks)
    };
    scene.arms.iter().map(dots).collect()
}

/// Where the `index`th of `count` runs stands within `row`, so that equal values hide no run.
pub fn within_row(row: usize, index: usize, count: usize) -> f64 {
    row as f64 + 0.6 * ((index as f64 + 0.5) / count as f64 - 0.5)
}

/// `axis`, made logarithmic if the marks' values along it (0 for x, 1 for y) call for that.
pub fn scaled(axis: Axis, marks: &[Mark], along: usize) -> Axis {
    let values = marks.iter().flat_map(|it| &it.points).map(|it| it[along]);
    let [least, most] = values.fold([f64::MAX, 0.0], |[a, b], it| [a.min(it), f64::max(b, it)]);
    if least > 0.0 && most > WIDE * least { axis.logarithmic() } else { axis }
}
