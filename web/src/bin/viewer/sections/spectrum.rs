//! The final models' Hessians.

use std::collections::BTreeSet;

use flatlab_results::chart::Figure;
use flatlab_results::figures::spectrum;

use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "spectrum",
    title: "The Hessian's spectrum",
    lead: "An eigenvalue is the loss's curvature in one direction. Most are near 0, and a few stand \
           far out. Smaller ones mean a flatter minimum, at this scale of the weights.",
    needs: "",
    figures: |state| state.with_scene(figures),
    ..Section::USUAL
};

fn figures(scene: &Scene<'_>) -> Vec<Figure> {
    let all = scene.runs().flat_map(|run| &run.spectra);
    let measurements: BTreeSet<&String> = all.map(|it| &it.taken_on).collect();
    let figures = |taken_on: &String| {
        let sets = scene.arms.iter().map(|arm| {
            let own = arm.runs.iter().flat_map(|run| &run.spectra);
            (arm.name.as_str(), arm.colour, own.filter(|it| it.taken_on == *taken_on).collect())
        });
        spectrum::figures(&Vec::from_iter(sets), taken_on)
    };
    measurements.into_iter().flat_map(figures).collect()
}
