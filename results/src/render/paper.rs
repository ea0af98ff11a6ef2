//! The one table that an author pastes into a paper.

use std::collections::BTreeSet;

use super::answer::test_in_words;
use super::cautions::Readings;
use super::part::{Part, parts};
use super::summary::{Means, STAR};
use super::tables::credit;
use super::words::listed;
use crate::comparison::Comparison;
use crate::runs::label;

/// Methods as rows, and their main metrics as columns.
pub(super) struct PaperTable {
    /// It states the study's size and the test.
    pub(super) caption: String,
    pub(super) header: Vec<String>,
    /// How many columns of text come before those of numbers.
    pub(super) text_columns: usize,
    /// Each group's name, which may be empty, and its rows.
    pub(super) sections: Vec<(String, Vec<Vec<String>>)>,
    /// For the author: how the files were read.
    pub(super) notes: Vec<String>,
}

/// `items`, without repeats.
fn distinct(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    items.filter(|it| !it.is_empty() && seen.insert(it.clone())).collect()
}

impl PaperTable {
    pub(super) fn of(comparison: &Comparison) -> Self {
        let parts = parts(comparison);
        let titles = distinct(parts.values().flat_map(Part::main_columns).map(|it| it.title()));
        let sizes = distinct(parts.values().map(Part::size_in_words));
        let means = Vec::from_iter(parts.values().map(Means::of));
        let has_counts = sizes.len() > 1 || means.iter().any(Means::needs_counts);
        let text_columns = 1 + usize::from(has_counts);

        let (mut sections, mut shown, mut baselines) = (Vec::new(), Vec::new(), Vec::new());
        for ((group, part), means) in parts.iter().zip(&means) {
            let column =
                |title: &String| part.columns.iter().copied().find(|it| it.title() == *title);
            let columns = Vec::from_iter(titles.iter().map(column));
            let rows = part.arms.iter().flat_map(|arm| means.rows(arm, &columns, has_counts));
            let own = columns.iter().flatten().flat_map(|it| part.differences_in(it.name));
            let own = Vec::from_iter(own);
            let mut name = label(group);
            if parts.len() > 1 && !own.is_empty() {
                name = format!("{name} (against {})", part.against(&own)).trim_start().into();
            }
            sections.push((name, rows.collect()));
            baselines.extend((!own.is_empty()).then(|| part.against(&own)));
            shown.extend(own);
        }

        let size = match &sizes[..] {
            [only] => vec![format!("{only}.")],
            _ => Vec::new(),
        };
        let against = match &distinct(baselines.into_iter())[..] {
            [only] => only.clone(),
            _ => "its group's baseline".into(),
        };
        let test =
            test_in_words(shown.iter().copied()).map_or("Nothing is tested.".into(), |test| {
                format!(
                    "{STAR} marks a significant difference from {against} (p < 0.05; {test}, with \
                 Holm's correction over the methods in each column)."
                )
            });
        let remarks = distinct(shown.iter().filter_map(|it| it.note).map(String::from));
        let remarks =
            (!remarks.is_empty()).then(|| format!("In some comparisons, {}.", listed(&remarks)));
        let figures = "Figures are mean ± sample SD over the finished runs.".into();
        let unlike = parts.values().flat_map(Part::unlike_arms);
        let sentences = size.into_iter().chain([figures, test]).chain(remarks).chain(unlike);
        let readings = Readings::of(comparison);
        let names = ["Method", "Runs"][..text_columns].iter().map(|&it| it.into());
        Self {
            caption: distinct(sentences.chain(credit(comparison))).join(" "),
            header: names.chain(titles).collect(),
            text_columns,
            sections,
            notes: distinct(parts.keys().flat_map(|group| readings.about(group))),
        }
    }
}
