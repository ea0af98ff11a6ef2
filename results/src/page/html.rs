//! The parts of a page that read without scripts. The viewer makes them anew as the reader chooses.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::Origin;
pub use super::focus::Focus;
pub use super::glance::{answer, summary};
use super::markup::{block, element, text};
use super::record::Record;
use super::report::Report;
use crate::comparison::{Arm, Comparison};
use crate::render::block::{or_none, table};
use crate::render::cautions::is_definition;
use crate::render::tables;
use crate::render::words::{p_value, tally};
use crate::render::{Block, Column, Part};
use crate::runs::{Group, group_by, label};
use crate::titles::Title;

/// As many as fit across a printed page.
const METRICS_ACROSS: usize = 4;

/// A section that folds away under its heading.
#[derive(Clone, Copy)]
pub struct Fold {
    /// Its element's.
    pub id: &'static str,
    /// Its heading.
    pub title: &'static str,
}

/// It holds [`means`].
pub const MEANS: Fold = Fold { id: "means", title: "The figures, and how they were tested" };
/// It holds [`provenance`].
pub const PROVENANCE: Fold = Fold { id: "provenance", title: "Where this came from" };

impl Fold {
    pub(super) fn around(self, html: &str) -> String {
        let content = element(&format!("div id=\"{}\"", self.id), html);
        let content = element("summary", &text("h2", self.title)) + &content;
        if html.is_empty() { String::new() } else { element("details class=\"fold\"", &content) }
    }
}

fn group_heading(group: &Group) -> Option<Block> {
    (!group.is_empty()).then(|| Block::Heading(label(group)))
}

/// The page's title.
pub fn heading(report: &Report) -> String {
    element(
        "header",
        &(text("p class=\"brand\"", "flatlab results") + &text("h1", &report.title())),
    )
}

/// The differences in the chosen metric, each method's mean of every metric, and how to read those.
pub fn means(comparison: &Comparison, focus: &Focus<'_>) -> String {
    if comparison.runs.is_empty() {
        return String::new();
    }
    let mut blocks = Vec::new();
    for (group, part) in focus.parts(comparison).into_iter().filter(|it| !it.1.arms.is_empty()) {
        blocks.extend(group_heading(group));
        blocks.extend(focus.column(&part).and_then(|column| main_table(&part, column)));
        blocks.extend(part.means(METRICS_ACROSS));
        blocks.push(Block::Notes([part.troubles(), part.unlike_arms()].concat()));
    }
    let definitions = comparison.notes.iter().filter(|it| is_definition(it)).cloned();
    let notes = [tables::KEY.join(" ")].into_iter().chain(tables::credit(comparison));
    blocks.push(Block::Notes(notes.chain(definitions).collect()));
    blocks.iter().map(block).collect()
}

/// The tables of the report's orbits, loss series and linearised models, if it has any.
pub fn dynamics(report: &Report) -> String {
    // A report that has been read or written has passed the checks that could fail here.
    let blocks = crate::render::dynamics::blocks(&report.dynamics).unwrap_or_default();
    let heading = (!blocks.is_empty()).then(|| text("h2", "Training that does not converge"));
    heading.into_iter().chain(blocks.iter().map(block)).collect()
}

/// `None` unless some arm is held against another.
fn main_table(part: &Part<'_>, column: Column<'_>) -> Option<Block> {
    let differences = part.differences.iter().filter(|it| it.metric == column.name);
    let differences: BTreeMap<&String, _> = differences.map(|it| (&it.method, it)).collect();
    differences.values().find(|it| it.difference.is_some())?;
    let row = |arm: &&Arm| {
        let (sample, difference) = (arm.metrics.get(column.name), differences.get(&arm.method));
        vec![
            part.title(&arm.method).full(),
            or_none(arm.baseline.as_ref().map(|it| part.title(it).short())),
            tally(&arm.runs),
            or_none(sample.map(|it| column.spread(it.sample.mean, it.sample.sd))),
            or_none(difference.and_then(|it| Some(column.signed(it.difference?)))),
            or_none(difference.and_then(|it| Some(column.interval(it.interval?)))),
            p_value(difference.and_then(|it| it.holm_p)),
            or_none(difference.and_then(|it| Some(column.rough(it.detectable?)))),
        ]
    };
    let (title, rows) = (column.title(), part.arms.iter().map(row).collect());
    let header =
        ["Method", "Against", "Runs", &title, "Difference", "95% interval", "Holm p", "Detectable"];
    Some(table(&format!("Differences in {}", column.words()), header, 2, rows))
}

/// The rest of `compare`'s tables: every test, the correlations and every run.
pub fn details(comparison: &Comparison, focus: &Focus<'_>) -> String {
    let mut blocks = Vec::new();
    for (group, part) in focus.parts(comparison) {
        blocks.extend(group_heading(group));
        blocks.extend(part.differences().into_iter().chain(part.correlations()));
        blocks.extend(part.each_run());
    }
    blocks.iter().map(block).collect()
}

/// The settings, builds, devices and data behind the runs, and how to make them again.
pub fn provenance(report: &Report) -> String {
    let mut html = String::new();
    let mut groups = group_by(&report.runs, |run| &run.group);
    groups.sort_by_key(|runs| &runs[0].group);
    for runs in groups {
        let group = &runs[0].group;
        let blocks = settings(&runs).into_iter().chain(origins(&runs));
        let mut part: String = blocks.map(|it| block(&it)).collect();
        for reproduction in report.reproductions.iter().filter(|it| it.group == *group) {
            part += &text("p", &reproduction.remark);
            part += &element("pre tabindex=\"0\"", &text("code", &reproduction.command));
        }
        if part.is_empty() {
            part =
                text("p", "These figures came from a file that does not say how they were made.");
        }
        html.extend(group_heading(group).iter().map(block).chain([part]));
    }
    let made =
        format!("Written by flatlab {}, in result format {}.", report.version, report.format);
    html + &text("p class=\"soft\"", &made)
}

/// Those that all arms share, then each arm's own.
fn settings(runs: &[&Record]) -> Option<Block> {
    let arms = group_by(runs.iter().filter(|run| !run.settings.is_empty()), |run| &run.method);
    let arms: Vec<&Record> = arms.into_iter().map(|arm| *arm[0]).collect();
    let is_shared = |(key, value): &(&String, &String)| {
        arms.iter().all(|arm| arm.settings.get(*key) == Some(value))
    };
    let row = |name: &str, arm: &Record, shared: bool| {
        let own = arm.settings.iter().filter(|it| is_shared(it) == shared);
        let own: Vec<String> = own.map(|(key, value)| format!("{key} {value}")).collect();
        (!own.is_empty()).then(|| vec![name.into(), own.join(" · ")])
    };
    let own = arms.iter().filter_map(|arm| row(&Title::named(&arm.method).short(), arm, false));
    let rows = row("All", arms.first()?, true).into_iter().chain(own).collect();
    Some(table("Settings", ["Method", "Settings"], 2, rows))
}

fn origins(runs: &[&Record]) -> Option<Block> {
    let distinct = runs.iter().flat_map(|run| run.origins.iter().collect::<BTreeSet<_>>());
    let row = |same: Vec<&Origin>| {
        let Origin { version, commit, device, data_digest } = same[0].clone();
        let known = |it: String| or_none((!it.is_empty()).then_some(it));
        [same.len().to_string(), version, commit, device, data_digest].map(known).into()
    };
    let rows: Vec<Vec<String>> = group_by(distinct, |&it| it).into_iter().map(row).collect();
    let header = ["Runs", "Version", "Commit", "Device", "Data digest (SHA-256)"];
    (!rows.is_empty()).then(|| table("Builds, devices and data", header, 5, rows))
}
