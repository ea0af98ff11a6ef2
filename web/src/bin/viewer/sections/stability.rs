//! Statistical stability: sets of loss series, whose runs each leave out one training example.

use flatlab_results::chart::Figure;
use flatlab_results::figures::stability::{SeriesSet, averages, beta, mixing};
use leptos::prelude::*;

use crate::section::Section;
use crate::state::State;

pub const BETA: Section = Section {
    id: "stability",
    title: "How much does one example matter?",
    lead: "The runs of a series differ in one training example. β is the mean distance between two runs' \
           time-averaged test losses, so lower is more stable. Bars and bands are 95% intervals. Chance \
           alone parts short averages too, and β includes that.",
    needs: "",
    figures: |state| with_sets(state, beta::figures),
    is_open: true,
    ..Section::USUAL
};

pub const BOUND: Section = Section {
    id: "bound",
    title: "The gap, and its bound",
    lead: "A dot is the distance between the time averages of the test and training losses. A ring is \
           Theorem 1's bound on it, taking this β for the true one, which is larger. A stroke is the \
           largest gap that the loss cap allows: a bound past it says nothing. Without a cap that \
           holds there is no bound.",
    needs: "",
    figures: |state| with_sets(state, |sets| Vec::from_iter(beta::bound(sets))),
    is_open: true,
    ..Section::USUAL
};

pub const AVERAGES: Section = Section {
    id: "averages",
    title: "Do the time averages settle?",
    lead: "A faint line is one run's test loss, averaged from the end of the run-up, and a bold line their \
           mean. β is about the lines' spread at the right. While they still slope or close in, longer \
           runs would change it.",
    needs: "",
    figures: |state| with_sets(state, averages::figures),
    is_open: true,
    ..Section::USUAL
};

pub const MIXING: Section = Section {
    id: "mixing",
    title: "Is slow mixing less stable?",
    lead: "The autocorrelation says how much of the loss's past remains after some epochs. The mixing rate \
           λ is the factor by which it shrinks in each, and a dashed line is what that rate alone would \
           give. The theory expects β to grow with 1/(1 − λ).",
    needs: "",
    figures: |state| with_sets(state, mixing::figures),
    is_open: true,
    ..Section::USUAL
};

/// Draws the sets that are picked. Their colours do not depend on which those are.
fn with_sets(state: State, draw: fn(&[SeriesSet<'_>]) -> Vec<Figure>) -> Vec<Figure> {
    let (report, found) = (state.report(), state.stabilities.get());
    let hidden = state.picks_without_noise.get().hide;
    let mut sets = SeriesSet::all(&report.dynamics.series, &found);
    sets.retain(|set| set.series.arm.as_ref().is_none_or(|arm| !hidden.contains(arm)));
    draw(&sets)
}
