//! What each method gives, against what it takes.

use flatlab_results::chart::{Axis, Figure};
use flatlab_results::render::Column;
use flatlab_results::runs::SECONDS;

use super::marks::scatter;
use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "cost",
    title: "What it costs",
    lead: "Each dot is a run. Times can be compared only where the runs had one kind of device, and \
           had it to themselves.",
    needs: "finished runs with their seconds per epoch.",
    figures: |state| {
        state.with_scene(|it| it.charted.iter().filter_map(|&column| figure(it, column)).collect())
    },
    ..Section::USUAL
};

fn figure(scene: &Scene<'_>, column: Column<'_>) -> Option<Figure> {
    scene.column(SECONDS).filter(|_| column.name != SECONDS)?;
    let is_whole = scene.arms.iter().all(|arm| arm.figures.epochs.is_some());
    let mut marks = scatter(scene, [SECONDS, column.name]);
    for (mark, arm) in marks.iter_mut().zip(&scene.arms).filter(|_| is_whole) {
        mark.points.iter_mut().for_each(|point| point[0] *= arm.figures.epochs.unwrap_or(1.0));
    }
    let time = Axis::new(if is_whole { "seconds for the whole run" } else { "seconds per epoch" });
    let axes = [time.covering([0.0]), scene.axis(column)];
    Figure::new(format!("{} against time", column.words()), axes, marks)
}
