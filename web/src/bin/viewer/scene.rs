//! One group's results as the reader has chosen to see them: all that a section draws from.

use std::collections::BTreeMap;

use flatlab_results::chart::Axis;
use flatlab_results::colour::Colour;
use flatlab_results::comparison::{self, Comparison};
use flatlab_results::figures::overview::{self, Colours};
use flatlab_results::page::html::Focus;
use flatlab_results::page::{Record, Report};
use flatlab_results::render::{Column, Part};
use flatlab_results::runs::{Group, label};

use crate::picks::Picks;

/// This many methods need wider charts.
pub const MANY_METHODS: usize = 9;

/// That of a page without runs.
static NO_GROUP: Group = Group::new();

/// A method, with its runs.
pub struct Arm<'a> {
    /// As a legend gives it.
    pub name: String,
    pub colour: Colour,
    pub runs: Vec<&'a Record>,
    pub figures: &'a comparison::Arm,
}

pub struct Scene<'a> {
    pub picks: &'a Picks,
    pub group: &'a Group,
    /// Of the methods that are picked.
    pub part: Part<'a>,
    pub colours: Colours<'a>,
    pub arms: Vec<Arm<'a>>,
    /// The metrics to chart. The answer is about the first.
    pub charted: Vec<Column<'a>>,
}

impl Picks {
    pub fn focus(&self) -> Focus<'_> {
        Focus { metric: &self.metric, hidden: &self.hide }
    }
}

impl<'a> Scene<'a> {
    pub fn of(report: &'a Report, comparison: &'a Comparison, picks: &'a Picks) -> Self {
        let mut parts = Vec::from_iter(picks.focus().parts(comparison));
        if parts.is_empty() {
            parts.push((&NO_GROUP, Part::default()));
        }
        let place = parts.iter().position(|it| label(it.0) == picks.group).unwrap_or(0);
        let ((group, part), colours) = (parts.swap_remove(place), overview::colours(comparison));
        let mut runs = BTreeMap::<&str, Vec<&Record>>::new();
        for run in report.runs.iter().filter(|run| run.group == *group) {
            runs.entry(&run.method).or_default().push(run);
        }
        let arm = |&figures: &&'a comparison::Arm| {
            let (name, runs) = runs.remove_entry(figures.method.as_str())?;
            Some(Arm { name: part.title(name).short(), colour: colours[name], runs, figures })
        };
        let arms = part.arms.iter().filter_map(arm).collect();
        let mut charted = Vec::from_iter(picks.focus().column(&part));
        let first = charted.first().map(|it| it.name);
        let is_picked = |it: &&Column<'_>| picks.also.iter().any(|name| name == it.name);
        charted.extend(part.columns.iter().filter(is_picked).filter(|it| Some(it.name) != first));
        Self { picks, group, arms, part, colours, charted }
    }

    pub fn runs(&self) -> impl Iterator<Item = &'a Record> {
        self.arms.iter().flat_map(|arm| arm.runs.iter().copied())
    }

    pub fn column(&self, name: &str) -> Option<Column<'a>> {
        self.part.columns.iter().find(|it| it.name == name).copied()
    }

    pub fn axis(&self, column: Column<'_>) -> Axis {
        overview::axis(&self.part, column)
    }
}
