//! One group's share of a comparison, with the titles and columns under which it is shown.

use std::collections::BTreeMap;

use super::column::Column;
use crate::comparison::{Arm, Comparison, Correlation, Difference, Selection};
use crate::runs::{GAP, Group, Run, is_accuracy};
use crate::titles::Title;

/// The most metrics in the one table.
const MOST_MAIN: usize = 5;
/// The ends of the names of flatlab's own scores, by which methods are judged.
const SCORES: [&str; 3] = ["_accuracy", "_nll", "_ece"];

/// One group's part of a comparison.
#[derive(Default)]
pub struct Part<'a> {
    /// Its arms.
    pub arms: Vec<&'a Arm>,
    pub(crate) runs: Vec<&'a Run>,
    /// The choices among its arms.
    pub selections: Vec<&'a Selection>,
    /// Each arm against its baseline, metric by metric.
    pub differences: Vec<&'a Difference>,
    /// Each metric against the gap.
    pub correlations: Vec<&'a Correlation>,
    /// The metrics that it has.
    pub columns: Vec<Column<'a>>,
    titles: BTreeMap<&'a str, Title>,
}

/// `comparison`, group by group.
pub fn parts(comparison: &Comparison) -> BTreeMap<&Group, Part<'_>> {
    let mut parts = BTreeMap::<&Group, Part<'_>>::new();
    comparison.arms.iter().for_each(|it| parts.entry(&it.group).or_default().arms.push(it));
    comparison.runs.iter().for_each(|it| parts.entry(&it.group).or_default().runs.push(it));
    comparison
        .comparisons
        .iter()
        .for_each(|it| parts.entry(&it.group).or_default().differences.push(it));
    comparison
        .correlations
        .iter()
        .for_each(|it| parts.entry(&it.group).or_default().correlations.push(it));
    comparison
        .selections
        .iter()
        .for_each(|it| parts.entry(&it.group).or_default().selections.push(it));
    for part in parts.values_mut() {
        part.choose_columns(&comparison.metrics);
        part.titles = Title::all(&part.runs);
    }
    parts
}

impl<'a> Part<'a> {
    fn choose_columns(&mut self, metrics: &'a [String]) {
        let values = |name: &'a str| {
            self.arms.iter().filter_map(move |it| it.metrics.get(name)).flat_map(|it| &it.values)
        };
        let is_quoted = |name: &str| {
            self.arms
                .iter()
                .any(|it| it.paper.as_ref().is_some_and(|it| it.means.contains_key(name)))
        };
        let is_fraction =
            |name: &'a str| is_accuracy(name) && values(name).all(|it| (0.0..=1.0).contains(it));
        let has_fractions =
            values("train_accuracy").next().is_some() && is_fraction("train_accuracy");
        let is_empty = self.arms.iter().all(|it| it.metrics.is_empty());
        let shown = metrics.iter().filter(|it| {
            values(it).next().is_some() || is_quoted(it) || (is_empty && **it == metrics[0])
        });
        let column = |name: &'a String| Column {
            name,
            in_percent: is_fraction(name) || (name == GAP && has_fractions),
        };
        self.columns = shown.map(column).collect();
    }

    /// The metric that the verdict is about.
    pub(crate) fn headline(&self) -> Option<&Column<'a>> {
        let accuracies = self.columns.iter().filter(|it| is_accuracy(it.name));
        let held_out = accuracies.filter(|it| !it.name.to_lowercase().contains("train"));
        held_out.min_by_key(|it| !it.name.to_lowercase().contains("test")).or(self.columns.first())
    }

    /// The metrics of the one table: the headline, and then the rest if they are few, else the other
    /// scores on held-out data if they are flatlab's, else the first.
    pub(crate) fn main_columns(&self) -> Vec<Column<'a>> {
        let Some(&headline) = self.headline() else { return Vec::new() };
        let has_scores =
            self.columns.len() > MOST_MAIN && self.columns.iter().any(|it| it.name == "test_nll");
        let is_score =
            |name: &str| SCORES.iter().any(|end| name.ends_with(end)) && !name.contains("train");
        let others = self.columns.iter().copied().filter(|it| it.name != headline.name);
        let mut others = Vec::from_iter(others.filter(|it| !has_scores || is_score(it.name)));
        // Each held-out set has its accuracy shown before any has more.
        others.sort_by_key(|it| has_scores && !is_accuracy(it.name));
        [headline].into_iter().chain(others).take(MOST_MAIN).collect()
    }

    /// That of a metric, if flatlab took it and it is no percentage. A table does not tell its units.
    pub(crate) fn unit(&self, column: Column<'_>) -> Option<&'static str> {
        let is_loss = ["nll", "_loss", "_sharpness"].iter().any(|end| column.name.ends_with(end));
        let is_own =
            |run: &&Run| run.settings.contains_key("init") || run.group.contains_key("logits");
        let is_ratio = column.name.contains("normalized");
        (is_loss && !is_ratio && self.runs.iter().all(is_own)).then_some("nats")
    }

    /// Whether `arm` lost to another of its method's on the validation images, and is in no test.
    pub(crate) fn passes_over(&self, arm: &Arm) -> bool {
        self.selections.iter().any(|it| it.passes_over(&arm.method))
            && !self.differences.iter().any(|it| it.baseline == arm.method)
    }

    /// That of its arm of this name.
    pub fn title(&self, method: &str) -> Title {
        self.titles.get(method).cloned().unwrap_or_else(|| Title::named(method))
    }

    /// Those in that metric that have a value on both sides.
    pub(crate) fn differences_in(&self, metric: &str) -> Vec<&'a Difference> {
        let all = self.differences.iter().copied();
        all.filter(|it| it.metric == metric && it.difference.is_some()).collect()
    }

    /// What `differences` are held against, such as `SGD`.
    pub(crate) fn against(&self, differences: &[&Difference]) -> String {
        let Some(first) = differences.first() else { return "the baseline".into() };
        let title = self.title(&first.baseline);
        if differences.iter().all(|it| it.baseline == first.baseline) {
            title.short()
        } else if differences.iter().all(|it| self.title(&it.baseline).method == title.method) {
            format!("the matching {}", title.method)
        } else {
            "the baseline".into()
        }
    }
}
