//! The ways in which several sections draw a method's runs.

use flatlab_results::chart::{Axis, Figure, Kind, Mark};
use flatlab_results::figures::marks::{Line, mean_lines};
use flatlab_results::figures::overview::runs_in_rows;
use flatlab_results::page::Record;

use crate::scene::{Arm, Scene};

/// For each method: the mean of its runs' `line`s, over their spread.
pub fn method_lines(scene: &Scene<'_>, line: impl Fn(&Record) -> Line) -> Vec<Mark> {
    let lines =
        |arm: &Arm<'_>| arm.runs.iter().map(|run| line(run)).filter(|it| !it.is_empty()).collect();
    mean_lines(scene.arms.iter().map(|arm| (arm.name.as_str(), arm.colour, lines(arm))).collect())
}

/// For each method, a dot for every finished run that has both metrics.
pub fn scatter(scene: &Scene<'_>, metrics: [&str; 2]) -> Vec<Mark> {
    let dots = |arm: &Arm<'_>| {
        let point =
            |run: &&Record| Some(([run.value(metrics[0])?, run.value(metrics[1])?], run.which()));
        let (points, remarks): (Vec<_>, Vec<_>) = arm.runs.iter().filter_map(point).unzip();
        Kind::Dots.of(&arm.name, arm.colour, points).with_remarks(remarks)
    };
    scene.arms.iter().map(dots).collect()
}

/// The one place at which all of `marks` were taken, if that is so. One point makes no curve.
pub fn lone_place(marks: &[Mark]) -> Option<f64> {
    let mut places = marks.iter().flat_map(|it| &it.points).map(|it| it[0]);
    places.next().filter(|&first| places.all(|it| it == first))
}

/// In place of curves, the one value in each run's `line`, in a row for each method.
pub fn lone_values(
    scene: &Scene<'_>,
    title: String,
    axis: Axis,
    line: impl Fn(&Record) -> Line,
) -> Option<Figure> {
    let row = |arm: &Arm<'_>| {
        let values = arm.runs.iter().filter_map(|run| Some((line(run).first()?[1], run.which())));
        (arm.name.clone(), arm.colour, values.collect())
    };
    let figure = runs_in_rows(title, axis, scene.arms.iter().map(row).collect())?;
    Some(figure.with_note("Each dot is a run, and each stroke a mean."))
}
