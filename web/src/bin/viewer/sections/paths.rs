//! The loss between two models.

use std::collections::BTreeMap;

use flatlab_results::chart::{Figure, Kind, Mark};
use flatlab_results::figures::landscape::{path, path_line};
use flatlab_results::page::series::drawn;

use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "paths",
    title: "Between two models",
    lead: "The weights move along a straight line from one model to the other. A hump is a barrier. \
           Without one, the two lie in the same valley.",
    needs: "",
    figures: |state| state.with_scene(figures),
    ..Section::USUAL
};

fn figures(scene: &Scene<'_>) -> Vec<Figure> {
    let mut charts = BTreeMap::<&str, Vec<Mark>>::new();
    for arm in &scene.arms {
        for (run, found) in
            arm.runs.iter().flat_map(|run| run.paths.iter().map(move |it| (run, it)))
        {
            let name = format!("{}, {}, to {}", arm.name, run.which(), found.to);
            let points = path_line(found.losses.iter().map(|&loss| drawn(loss)));
            charts
                .entry(&found.taken_on)
                .or_default()
                .push(Kind::Line.of(name, arm.colour, points));
        }
    }
    charts.into_iter().filter_map(|(taken_on, marks)| path(taken_on, marks)).collect()
}
