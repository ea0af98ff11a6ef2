//! What was recorded after every epoch.

use std::collections::BTreeSet;

use flatlab_results::chart::{Axis, Figure, Kind};
use flatlab_results::figures::marks::log_if_wide;
use flatlab_results::render::Column;
use flatlab_shared::measure::{EDGE, RESIDUAL, TOP_EIGENVALUE};
use leptos::prelude::*;

use super::marks::{lone_place, lone_values, method_lines};
use crate::scene::Scene;
use crate::section::Section;
use crate::state::State;

/// Each curve's name, its title, and whether it is a fraction.
type Curve = (&'static str, &'static str, bool);

const SCORES: [Curve; 8] = [
    ("test_accuracy", "Test accuracy", true),
    ("test_nll", "Test NLL", false),
    ("test_ece", "Test ECE", false),
    ("validation_accuracy", "Validation accuracy", true),
    ("validation_nll", "Validation NLL", false),
    ("validation_ece", "Validation ECE", false),
    ("train_accuracy", "Training accuracy", true),
    ("train_loss", "Training loss", false),
];
const FSFP: [Curve; 5] = [
    ("flip_rate", "Predictions that the noise flips", true),
    ("r_flat", "The penalty, R_flat", false),
    ("tie_share", "Steps in which trials tie for fewest flips", true),
    ("gradient_ratio", "The penalty's gradient over the loss's", false),
    ("lambda", "The adaptive weight, λ", false),
];

pub const TRAINING: Section = Section {
    id: "curves",
    title: "Through training",
    lead: "A bold line is the mean of the runs that got that far, finished or not. Its band runs \
           from the lowest of them to the highest.",
    needs: "run folders with a finished epoch, or a table with a row for each epoch.",
    figures: |state| state.with_scene(training),
    controls: Some(paper_switch),
    ..Section::USUAL
};

pub const DIAGNOSTICS: Section = Section {
    id: "diagnostics",
    title: "Inside FSFP",
    lead: "What the probe met on the training batches. Where trials tie, selecting the calmest does \
           little; where the gradient's ratio is small, so does the penalty.",
    needs: "run folders of FSFP or one of its controls.",
    figures: |state| {
        state.with_scene(|scene| FSFP.iter().filter_map(|it| figure(scene, *it)).collect())
    },
    ..Section::USUAL
};

/// The scores, then whatever else the runs recorded, such as the loss scale.
fn training(scene: &Scene<'_>) -> Vec<Figure> {
    let mut others: BTreeSet<&String> = scene.runs().flat_map(|run| run.curves.keys()).collect();
    others.extend(scene.runs().flat_map(|run| &run.log).flat_map(|log| log.curves.keys()));
    others.retain(|&name| !SCORES.iter().chain(&FSFP).any(|it| it.0 == name));
    others.retain(|name| ![TOP_EIGENVALUE, EDGE, RESIDUAL].contains(&name.as_str()));
    let others = others.into_iter().filter_map(|name| {
        figure(scene, (name, &Column { name, in_percent: false }.heading(), false))
    });
    SCORES.iter().filter_map(|it| figure(scene, *it)).chain(others).collect()
}

fn figure(scene: &Scene<'_>, (name, title, in_percent): (&str, &str, bool)) -> Option<Figure> {
    let mut marks = method_lines(scene, |run| run.curve(name));
    let log = scene.runs().find_map(|run| run.log.as_ref());
    // A table has units of its own.
    let in_percent = log.and(scene.column(name)).map_or(in_percent, |it| it.in_percent);
    let up = scene.axis(Column { name, in_percent });
    if let Some(place) = lone_place(&marks) {
        let title = format!("{title}, at {} {place}", log.map_or("epoch", |it| &it.unit));
        return lone_values(scene, title, up, |run| run.curve(name));
    }
    for arm in scene.arms.iter().filter(|_| scene.picks.paper) {
        let points = arm.runs[0].papers_curve(name).into_iter().flatten();
        marks.push(Kind::Rings.of(format!("{} (paper)", arm.name), arm.colour, points));
    }
    let across = Axis::count(log.map_or("epochs trained", |it| &it.unit));
    let up = if in_percent { up } else { log_if_wide(up, &marks, 1) };
    Figure::new(title.into(), [across, up], marks)
}

fn paper_switch(state: State) -> AnyView {
    let applies =
        move || state.with_scene(|it| it.runs().any(|run| run.papers_curve(SCORES[0].0).is_some()));
    let change = move |event| state.picks.write().paper = event_target_checked(&event);
    view! {
        <Show when=applies>
            <label class="switch">
                <input type="checkbox" prop:checked=move || state.picks.read().paper on:change=change />
                <span>
                    "Lay the FSFP paper's Table 9 over these, as rings. "
                    <span class="soft">"Its figures are not flatlab's, and end at single runs' values, not at the paper's means."</span>
                </span>
            </label>
        </Show>
    }
    .into_any()
}
