//! What the reader has chosen to see.

use std::collections::BTreeMap;

use crate::comparison::Comparison;
use crate::render::{Column, Part, parts};
use crate::runs::Group;

/// What the reader has chosen to see.
#[derive(Default)]
pub struct Focus<'a> {
    /// What the answer is about, if not the usual metric.
    pub metric: &'a str,
    /// Methods to leave out. They still count in every correction.
    pub hidden: &'a [String],
}

impl Focus<'_> {
    /// Each group's part of `comparison`, without the hidden methods.
    pub fn parts<'a>(&self, comparison: &'a Comparison) -> BTreeMap<&'a Group, Part<'a>> {
        let mut parts = parts(comparison);
        for part in parts.values_mut() {
            part.arms.retain(|it| !self.hidden.contains(&it.method));
            part.runs.retain(|it| !self.hidden.contains(&it.method));
            part.differences.retain(|it| !self.hidden.contains(&it.method));
        }
        parts
    }

    /// The metric that the answer is about.
    pub fn column<'a>(&self, part: &Part<'a>) -> Option<Column<'a>> {
        part.columns.iter().find(|it| it.name == self.metric).or(part.headline()).copied()
    }
}
