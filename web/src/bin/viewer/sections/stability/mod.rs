//! Statistical stability: sets of loss series, whose runs each leave out one training example.

pub mod averages;
pub mod beta;
pub mod mixing;

use flatlab_results::colour::Colour;
use flatlab_shared::dynamics::{Series, Stability};
use flatlab_web::chart::{Axis, Mark};
use leptos::prelude::*;

use super::Figure;
use crate::page::State;

/// One set, as it is shown.
struct Set<'a> {
    series: &'a Series,
    found: &'a Stability,
    /// What it goes by in a legend: its method if it [has rivals](Self::has_rivals), else its name.
    label: &'a str,
    colour: Colour,
    /// Whether the page's sets are of several methods, and differ only in that and in label noise.
    has_rivals: bool,
}

/// Whether no two of `all` share both a method and a level of label noise.
fn form_a_grid<'a>(all: impl Iterator<Item = &'a Series>) -> bool {
    let cells = Vec::from_iter(all.map(|it| (&it.method, it.label_noise)));
    cells.iter().enumerate().all(|(place, it)| it.1.is_some() && !cells[..place].contains(it))
}

/// Draws the sets that are picked. Their colours do not depend on which those are.
fn with_sets(state: State, draw: fn(&[Set<'_>]) -> Vec<Option<Figure>>) -> Vec<Figure> {
    let (report, found, picks) = (state.report(), state.stabilities.get(), state.steady.get());
    let all = &report.dynamics.series;
    let has_rivals = form_a_grid(all.iter())
        && all.iter().all(|it| it.method.is_some())
        && all.iter().any(|it| it.method != all[0].method);
    let labels = all.iter().map(|it| it.method.as_ref().filter(|_| has_rivals).unwrap_or(&it.name));
    let (labels, mut names) = (Vec::from_iter(labels), Vec::<[&str; 2]>::new());
    for (label, series) in labels.iter().zip(all) {
        if !names.iter().any(|it| it[0] == *label) {
            names.push([label, series.method.as_deref().unwrap_or_default()]);
        }
    }
    let (colours, mut sets) = (Colour::of_arms(&names), Vec::new());
    for ((series, found), label) in all.iter().zip(found.iter()).zip(labels) {
        let colour = colours[names.iter().take_while(|it| it[0] != label).count()];
        if series.arm.as_ref().is_none_or(|it| !picks.hide.contains(it)) {
            sets.push(Set { series, found, label, colour, has_rivals });
        }
    }
    draw(&sets).into_iter().flatten().collect()
}

/// The sets that share a `key`, with the first to appear first.
fn grouped<'a, 'b, K: PartialEq>(
    sets: &'a [Set<'b>],
    key: impl Fn(&Set<'b>) -> K,
) -> Vec<Vec<&'a Set<'b>>> {
    let mut groups: Vec<Vec<&Set<'_>>> = Vec::new();
    for set in sets {
        match groups.iter_mut().find(|it| key(it[0]) == key(set)) {
            Some(group) => group.push(set),
            None => groups.push(vec![set]),
        }
    }
    groups
}

impl Set<'_> {
    /// Such as `10% label noise`, for a chart that it shares with its rivals.
    fn level(&self) -> Option<String> {
        let noise = self.series.label_noise.filter(|_| self.has_rivals)?;
        Some(format!("{}% label noise", (1e4 * noise).round() / 100.0))
    }
}

/// A row for each set. `marks` is given the set and the number of its row.
fn in_rows(
    title: &str,
    axis: impl FnOnce(&[Mark]) -> Axis,
    sets: &[Set<'_>],
    marks: impl Fn(&Set<'_>, usize) -> Vec<Mark>,
) -> Option<Figure> {
    let marks = Vec::from_iter(sets.iter().enumerate().flat_map(|(row, it)| marks(it, row)));
    let name = |it: &Set<'_>| match it.level() {
        Some(level) => format!("{}, {}", it.label, level.replace(" label", "")),
        None => it.label.into(),
    };
    Figure::in_rows_of("series", title.into(), axis(&marks), sets.iter().map(name).collect(), marks)
}
