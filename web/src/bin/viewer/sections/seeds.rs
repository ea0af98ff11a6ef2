//! Every run as a point.

use flatlab_results::figures::overview::each_run;

use crate::section::Section;

pub const SECTION: Section = Section {
    id: "seeds",
    title: "Every run",
    lead: "Each dot is a finished run, and each stroke a mean. Hold the distance between the \
           rows against the spread within them.",
    needs: "a finished run.",
    figures: |state| {
        state.with_scene(|scene| {
            let figure = |&column| each_run(&scene.part, column, &scene.colours);
            scene.charted.iter().filter_map(figure).collect()
        })
    },
    is_open: true,
    ..Section::USUAL
};
