//! The parts of a page that read without scripts. The viewer makes them anew as the reader chooses.
//!
//! Text becomes HTML in [`text`] alone, and none of a user's stands in an attribute.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::{Finding, findings};
use super::evidence::Origin;
use super::record::Record;
use super::report::Report;
use crate::comparison::{Arm, Comparison};
use crate::render::block::{or_none, table};
use crate::render::tables::{self, p_value, tally};
use crate::render::words::counted;
use crate::render::{Block, Column, Part};
use crate::runs::{Group, Run, Status, group_by, label};

/// As many as fit across a printed page.
const METRICS_ACROSS: usize = 4;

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
    pub(crate) fn parts<'a>(&self, comparison: &'a Comparison) -> BTreeMap<&'a Group, Part<'a>> {
        let mut parts = tables::parts(comparison);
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

/// `content` as text, within an element whose tag may have attributes.
fn text(tag: &str, content: &str) -> String {
    element(tag, &html_escape::encode_text(content))
}

fn element(tag: &str, html: &str) -> String {
    format!("<{tag}>{html}</{}>", tag.split(' ').next().unwrap_or(tag))
}

fn list(tag: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: String = items.into_iter().map(|it| text("li", &it)).collect();
    if items.is_empty() { items } else { element(tag, &items) }
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(heading) => text("h3", heading),
        Block::Notes(notes) => list("ul class=\"soft\"", notes.iter().cloned()),
        Block::Dots { .. } => String::new(),
        Block::Table { title, header, text_columns, rows } => {
            let row = |cells: &[String], first: &str, other: &str| {
                let cell = |(column, cell): (usize, &String)| match column {
                    0 => text(first, cell),
                    _ if column < *text_columns => text(&format!("{other} class=\"words\""), cell),
                    _ => text(other, cell),
                };
                element("tr", &cells.iter().enumerate().map(cell).collect::<String>())
            };
            let head = row(header, "th scope=\"col\"", "th scope=\"col\"");
            let body: String = rows.iter().map(|it| row(it, "th scope=\"row\"", "td")).collect();
            let parts =
                text("caption", title) + &element("thead", &head) + &element("tbody", &body);
            element("div class=\"scroll\" tabindex=\"0\"", &element("table", &parts))
        }
    }
}

fn group_heading(group: &Group) -> Option<Block> {
    (!group.is_empty()).then(|| Block::Heading(label(group)))
}

/// The page's title, and how many runs it covers.
pub fn heading(report: &Report) -> String {
    let arms = group_by(&report.runs, |run| &run.method).len();
    let size = format!("{} of {}", counted(report.runs.len(), "run"), counted(arms, "method"));
    let size = if report.runs.is_empty() { String::new() } else { text("p class=\"soft\"", &size) };
    let lines = text("p class=\"brand\"", "flatlab results") + &text("h1", &report.title());
    element("header", &(lines + &size))
}

/// Any warnings, the findings, the main table, and the runs that did not finish.
pub fn answer(comparison: &Comparison, focus: &Focus<'_>) -> String {
    if comparison.runs.is_empty() {
        return String::new();
    }
    let warnings = comparison.notes.iter().filter(|it| it.contains("warning: ")).cloned();
    let mut html = list("ul class=\"troubles\"", warnings) + &text("h2", "The answer");
    for (group, part) in focus.parts(comparison) {
        html.extend(group_heading(group).iter().map(block));
        if part.arms.is_empty() {
            html += &text("p", "No method is picked.");
            continue;
        }
        let column = focus.column(&part);
        let finding = |Finding { verdict, grounds }: &Finding| {
            element("li", &format!("{} {}", text("strong", verdict), text("span", grounds)))
        };
        let items: String = findings(&part, column).iter().map(finding).collect();
        html += &element("ul class=\"findings\"", &items);
        let main = column.and_then(|column| main_table(&part, column));
        html.extend(main.iter().map(block));
        html += &block(&Block::Notes(part.unlike_arms()));
        let troubles = list("ul class=\"troubles\"", troubles(&part));
        if !troubles.is_empty() {
            html += &(text("h3", "Runs that fell short") + &troubles);
        }
    }
    if !comparison.inferred.is_empty() {
        html += &text("h3", "How the files were read");
        html += &list("ul", comparison.inferred.iter().cloned());
    }
    let hidden = "Methods that are not picked still count in the corrections and correlations.";
    let key = tables::KEY.into_iter().chain((!focus.hidden.is_empty()).then_some(hidden));
    html + &text("p class=\"soft\"", &key.collect::<Vec<_>>().join(" "))
}

/// Each method's mean of every metric, and the paper's where they can be compared.
pub fn means(comparison: &Comparison, focus: &Focus<'_>) -> String {
    if comparison.runs.is_empty() {
        return String::new();
    }
    let mut blocks = Vec::new();
    for (group, part) in focus.parts(comparison).into_iter().filter(|it| !it.1.arms.is_empty()) {
        blocks.extend(group_heading(group).into_iter().chain(part.means(METRICS_ACROSS)));
    }
    blocks.push(Block::Notes(tables::credit(comparison).into_iter().collect()));
    text("h2", "Every metric") + &blocks.iter().map(block).collect::<String>()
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
            arm.method.clone(),
            or_none(arm.baseline.clone()),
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
        ["method", "against", "runs", &title, "difference", "95% interval", "Holm p", "detectable"];
    Some(table(&format!("Differences in {}", column.words()), header, 2, rows))
}

/// Pending runs are only counted, in the findings and the tables.
fn troubles(part: &Part<'_>) -> Vec<String> {
    let trouble = |run: &&Run| {
        part.problem(run).or_else(|| {
            let which = tables::which(run, run.seed.is_some());
            let is_listed = ![Status::Finished, Status::Pending].contains(&run.status);
            is_listed.then(|| format!("{}, seed {which}: {}", run.method, run.status.name()))
        })
    };
    part.runs.iter().filter_map(trouble).collect()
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
    let mut html = text("h2", "Where this came from");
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
    html + &list("ul class=\"soft\"", report.notes.iter().cloned().chain([made]))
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
    let own = arms.iter().filter_map(|arm| row(&arm.method, arm, false));
    let rows = row("all", arms.first()?, true).into_iter().chain(own).collect();
    Some(table("Settings", ["method", "settings"], 2, rows))
}

fn origins(runs: &[&Record]) -> Option<Block> {
    let distinct = runs.iter().flat_map(|run| run.origins.iter().collect::<BTreeSet<_>>());
    let row = |same: Vec<&Origin>| {
        let Origin { version, commit, device, data_digest } = same[0].clone();
        let known = |it: String| or_none((!it.is_empty()).then_some(it));
        [same.len().to_string(), version, commit, device, data_digest].map(known).into()
    };
    let rows: Vec<Vec<String>> = group_by(distinct, |&it| it).into_iter().map(row).collect();
    let header = ["runs", "version", "commit", "device", "data digest (SHA-256)"];
    (!rows.is_empty()).then(|| table("Builds, devices and data", header, 5, rows))
}
