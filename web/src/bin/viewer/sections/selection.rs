//! The sweeps from which arms were chosen.

use flatlab_results::figures::selection::figures;

use crate::section::Section;

pub const SECTION: Section = Section {
    id: "selection",
    title: "What was chosen, and on what",
    lead: "Each dot is a run's score on the validation images, which it did not train on. The \
           setting with the best mean was chosen, unless a run of it diverged. No test image had a say.",
    needs: "",
    figures: |state| state.with_scene(|scene| figures(&scene.part, &scene.colours)),
    is_open: true,
    ..Section::USUAL
};
