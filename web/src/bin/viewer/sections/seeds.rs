//! Every run as a point.

use flatlab_results::chart::{Figure, Kind};
use flatlab_results::figures::marks::within_row;
use flatlab_results::page::Record;
use flatlab_results::render::Column;

use crate::scene::{Scene, axis};
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "seeds",
    title: "Every seed",
    lead: "Each dot is a finished run, and each stroke a mean. Hold the distance between the \
           rows against the spread within them.",
    needs: "a finished run.",
    figures: |state| {
        state.with_scene(|it| it.charted.iter().filter_map(|&column| figure(it, column)).collect())
    },
    controls: None,
};

fn figure(scene: &Scene<'_>, column: Column<'_>) -> Option<Figure> {
    let mut marks = Vec::new();
    for (row, arm) in scene.arms.iter().enumerate() {
        let value = |run: &&Record| Some((run.value(column.name)?, run.which()));
        let (values, remarks): (Vec<f64>, Vec<String>) = arm.runs.iter().filter_map(value).unzip();
        let points = values
            .iter()
            .enumerate()
            .map(|(index, &it)| [it, within_row(row, index, values.len())]);
        let mean = arm.figures.metrics.get(column.name).filter(|_| values.len() > 1);
        marks.push(Kind::Ticks.of("mean", arm.colour, mean.map(|it| [it.sample.mean, row as f64])));
        marks.push(Kind::Dots.of("runs", arm.colour, points).with_remarks(remarks));
    }
    let names = scene.arms.iter().map(|it| it.name.into()).collect();
    Figure::in_rows(
        format!("{} of each run", column.words()),
        axis(column),
        ("method", names),
        marks,
    )
}
