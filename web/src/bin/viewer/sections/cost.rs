//! What each method gives, against what it takes.

use flatlab_results::chart::Figure;
use flatlab_results::render::Column;
use flatlab_results::runs::SECONDS;

use super::marks::scatter;
use crate::scene::{Scene, axis};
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
    controls: None,
};

fn figure(scene: &Scene<'_>, column: Column<'_>) -> Option<Figure> {
    let seconds = scene.column(SECONDS).filter(|_| column.name != SECONDS)?;
    let (axes, marks) =
        ([axis(seconds).covering([0.0]), axis(column)], scatter(scene, [SECONDS, column.name]));
    Figure::new(format!("{} against time", column.words()), axes, marks)
}
