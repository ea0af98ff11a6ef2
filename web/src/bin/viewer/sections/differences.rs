//! Each method's difference from its baseline, with its interval.

use flatlab_results::figures::overview::differences;

use crate::section::Section;

pub const SECTION: Section = Section {
    id: "differences",
    title: "Differences from the baseline",
    lead: "Each interval is at 95%, widened by Holm's correction for the number of methods. A \
           difference is significant if its interval leaves out 0. Nothing corrects for looking at \
           several metrics.",
    needs: "finished runs of a method and of its baseline.",
    figures: |state| {
        state.with_scene(|scene| {
            let figures = |&column| differences(&scene.part, column, &scene.colours);
            scene.charted.iter().flat_map(figures).collect()
        })
    },
    is_open: true,
    ..Section::USUAL
};
