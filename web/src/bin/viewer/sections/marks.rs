//! The ways in which several sections draw a method's runs.

use flatlab_results::chart::{Kind, Mark};
use flatlab_results::figures::marks::{Line, mean_lines};
use flatlab_results::page::Record;

use crate::scene::{Arm, Scene};

/// For each method: the mean of its runs' `line`s, over their spread.
pub fn method_lines(scene: &Scene<'_>, line: impl Fn(&Record) -> Line) -> Vec<Mark> {
    let lines =
        |arm: &Arm<'_>| arm.runs.iter().map(|run| line(run)).filter(|it| !it.is_empty()).collect();
    mean_lines(scene.arms.iter().map(|arm| (arm.name, arm.colour, lines(arm))).collect())
}

/// For each method, a dot for every finished run that has both metrics.
pub fn scatter(scene: &Scene<'_>, metrics: [&str; 2]) -> Vec<Mark> {
    let dots = |arm: &Arm<'_>| {
        let point =
            |run: &&Record| Some(([run.value(metrics[0])?, run.value(metrics[1])?], run.which()));
        let (points, remarks): (Vec<_>, Vec<_>) = arm.runs.iter().filter_map(point).unzip();
        Kind::Dots.of(arm.name, arm.colour, points).with_remarks(remarks)
    };
    scene.arms.iter().map(dots).collect()
}
