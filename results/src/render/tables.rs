//! A comparison as headings, tables and notes of plain text.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::statistics::Test;

use super::block::{Block, or_none, table};
use super::column::Column;
use super::words::{counted, listed};
use crate::comparison::{Arm, Comparison, Correlation, Difference};
use crate::digits::significant;
use crate::runs::{GAP, Group, Run, SECONDS, Status, is_accuracy, label};

/// More would not fit across a terminal or a page.
const METRICS_ACROSS: usize = 4;
pub(crate) const KEY: [&str; 4] = [
    "Figures are mean ± sample SD over the finished runs. Tests are two-sided.",
    "Holm's p, the interval and the detectable difference come from the test that is named, and share one correction.",
    "It covers the methods within one metric, not all metrics together.",
    "A true difference of the detectable size would be called significant four times in five.",
];

/// Such as `2 of 3 (1 diverged)`.
pub(crate) fn tally(runs: &BTreeMap<Status, usize>) -> String {
    let (finished, all) = (runs.get(&Status::Finished).unwrap_or(&0), runs.values().sum::<usize>());
    if *finished == all {
        all.to_string()
    } else {
        format!("{finished} of {all}{}", shortfall([runs]))
    }
}

/// Such as ` (1 diverged)`, or nothing if all finished.
pub(crate) fn shortfall<'a>(arms: impl IntoIterator<Item = &'a BTreeMap<Status, usize>>) -> String {
    let mut counts = BTreeMap::<Status, usize>::new();
    let others = arms.into_iter().flatten().filter(|it| *it.0 != Status::Finished);
    others.for_each(|(status, count)| *counts.entry(*status).or_default() += count);
    let parts: Vec<String> =
        counts.iter().map(|(status, count)| format!("{count} {}", status.name())).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

pub(crate) fn p_value(p: Option<f64>) -> String {
    or_none(p.map(|it| significant(it, 3)))
}

/// One group's part of a comparison.
#[derive(Default)]
pub struct Part<'a> {
    /// Its arms.
    pub arms: Vec<&'a Arm>,
    pub(crate) runs: Vec<&'a Run>,
    /// Each arm against its baseline, metric by metric.
    pub differences: Vec<&'a Difference>,
    /// Each metric against the gap.
    pub correlations: Vec<&'a Correlation>,
    /// The metrics that it has.
    pub columns: Vec<Column<'a>>,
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
    parts.values_mut().for_each(|part| part.choose_columns(&comparison.metrics));
    parts
}

/// Whose figures the rows marked `(paper)` are, if there are any.
pub(crate) fn credit(comparison: &Comparison) -> Option<String> {
    let paper = comparison.arms.iter().find_map(|arm| arm.paper.as_ref());
    paper.map(|it| format!("Rows marked (paper) are not flatlab's: they quote {}.", it.source))
}

/// All that `compare` prints.
pub fn blocks(comparison: &Comparison) -> Vec<Block> {
    let (mut blocks, mut findings) = (Vec::new(), Vec::new());
    for (group, part) in parts(comparison) {
        blocks.extend((!group.is_empty()).then(|| Block::Heading(label(group))));
        blocks.extend(part.each_run());
        blocks.push(Block::Notes(part.runs.iter().filter_map(|run| part.problem(run)).collect()));
        blocks.extend(part.means(METRICS_ACROSS));
        blocks.extend(part.differences());
        blocks.extend(part.correlations());
        blocks.extend(part.picture());
        findings.push(Block::Notes(part.findings(&label(group))));
    }
    let notes = KEY.map(String::from).into_iter().chain(credit(comparison));
    let notes = notes.chain(comparison.notes.clone());
    blocks.push(Block::Notes(notes.collect()));
    blocks.push(Block::Notes(comparison.inferred.clone()));
    blocks.extend(findings);
    blocks.retain(|block| !matches!(block, Block::Notes(notes) if notes.is_empty()));
    blocks
}

pub(crate) fn which(run: &Run, has_seeds: bool) -> String {
    or_none(if has_seeds { run.seed.as_ref().map(ToString::to_string) } else { run.label.clone() })
}

fn continued(title: &str, index: usize) -> String {
    if index == 0 { title.into() } else { format!("{title}, continued") }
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

    /// The metric that the findings are about.
    pub(crate) fn headline(&self) -> Option<&Column<'a>> {
        let accuracies = self.columns.iter().filter(|it| is_accuracy(it.name));
        let held_out = accuracies.filter(|it| !it.name.to_lowercase().contains("train"));
        held_out.min_by_key(|it| !it.name.to_lowercase().contains("test")).or(self.columns.first())
    }

    fn has_seeds(&self) -> bool {
        self.runs.iter().any(|run| run.seed.is_some())
    }

    pub(crate) fn each_run(&self) -> Vec<Block> {
        let has_seeds = self.has_seeds();
        let mut blocks = Vec::new();
        for (index, columns) in self.columns.chunks(METRICS_ACROSS + 2).enumerate() {
            let row = |run: &&Run| {
                let cell = |column: &Column<'_>| match run.status {
                    Status::Finished => {
                        or_none(run.metrics.get(column.name).map(|&it| column.value(it)))
                    }
                    other => other.name().into(),
                };
                [run.method.clone(), which(run, has_seeds)]
                    .into_iter()
                    .chain(columns.iter().map(cell))
                    .collect()
            };
            let header = ["method", if has_seeds { "seed" } else { "run" }].map(String::from);
            let header = header.into_iter().chain(columns.iter().map(Column::title));
            blocks.push(table(
                &continued("Every run", index),
                header,
                2,
                self.runs.iter().map(row).collect(),
            ));
        }
        blocks
    }

    /// What went wrong with `run`, or how far it got.
    pub(crate) fn problem(&self, run: &Run) -> Option<String> {
        let problem = run.problem.as_ref()?.lines().next()?;
        let joint = if run.status == Status::Failed { ":" } else { "" };
        let which = which(run, self.has_seeds());
        Some(format!("{}, seed {which}: {}{joint} {problem}", run.method, run.status.name()))
    }

    pub(crate) fn means(&self, across: usize) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (index, columns) in self.columns.chunks(across).enumerate() {
            let mut rows = Vec::new();
            for arm in &self.arms {
                let cell = |column: &Column<'_>| {
                    let sample = arm.metrics.get(column.name)?.sample;
                    let remark = match arm.cost_relative_to_baseline {
                        _ if Some(&sample.count) != arm.runs.get(&Status::Finished) => {
                            format!(" (n = {})", sample.count)
                        }
                        Some(cost) if column.name == SECONDS => {
                            format!(" ({}{cost:.2}×)", arm.epochs.map_or("", |_| "whole run "))
                        }
                        _ => String::new(),
                    };
                    Some(column.spread(sample.mean, sample.sd) + &remark)
                };
                rows.push(
                    [arm.method.clone(), tally(&arm.runs)]
                        .into_iter()
                        .chain(columns.iter().map(cell).map(or_none))
                        .collect(),
                );
                let Some(paper) = &arm.paper else { continue };
                let cell = |it: &Column<'_>| {
                    Some(it.spread(*paper.means.get(it.name)?, paper.sds.get(it.name).copied()))
                };
                if columns.iter().any(|it| cell(it).is_some()) {
                    let name = [format!("{} (paper)", arm.method), paper.runs.to_string()];
                    rows.push(
                        name.into_iter().chain(columns.iter().map(cell).map(or_none)).collect(),
                    );
                }
            }
            let header = ["method", "runs"]
                .map(String::from)
                .into_iter()
                .chain(columns.iter().map(Column::title));
            blocks.push(table(&continued("Means", index), header, 2, rows));
        }
        blocks
    }

    pub(crate) fn differences(&self) -> Vec<Block> {
        let arms: BTreeMap<&str, &Arm> =
            self.arms.iter().map(|&it| (it.method.as_str(), it)).collect();
        let columns: BTreeMap<&str, &Column<'_>> =
            self.columns.iter().map(|it| (it.name, it)).collect();
        let baselines: BTreeSet<&str> =
            self.differences.iter().map(|it| it.baseline.as_str()).collect();
        let (mut blocks, mut notes) = (Vec::new(), Vec::<&str>::new());
        let mut rows = BTreeMap::<&str, Vec<Vec<String>>>::new();
        for difference in &self.differences {
            let column = columns[difference.metric.as_str()];
            notes.extend(difference.note.filter(|note| !notes.contains(note)));
            let mark = difference.note.and_then(|note| notes.iter().position(|it| *it == note));
            let mark = mark.map(|place| format!(" [{}]", place + 1)).unwrap_or_default();
            let missing = shortfall(
                [&difference.method, &difference.baseline].map(|name| &arms[name.as_str()].runs),
            );
            let p = |test: Option<Test>| p_value(test.map(|it| it.p));
            rows.entry(&difference.baseline).or_default().push(vec![
                column.title(),
                difference.method.clone(),
                format!("{}, {}{missing}", difference.counts[0], difference.counts[1]),
                difference.test.map_or("none", |it| it.name()).to_owned() + &mark,
                or_none(difference.difference.map(|it| column.signed(it))),
                or_none(difference.interval.map(|it| column.interval(it))),
                or_none(difference.detectable.map(|it| column.rough(it))),
                p(difference.student),
                p(difference.welch),
                p(difference.paired),
                p_value(difference.holm_p),
            ]);
        }
        for baseline in baselines {
            let header = [
                "metric",
                "method",
                "runs",
                "test",
                "difference",
                "95% interval",
                "detectable",
                "Student p",
                "Welch p",
                "paired p",
                "Holm p",
            ];
            blocks.push(table(
                &format!("Differences from {baseline}"),
                header,
                4,
                rows.remove(baseline).unwrap_or_default(),
            ));
        }
        blocks.push(Block::Notes(
            notes
                .iter()
                .enumerate()
                .map(|(place, note)| format!("[{}] {note}", place + 1))
                .chain(self.unlike_arms())
                .collect(),
        ));
        blocks
    }

    pub(crate) fn correlations(&self) -> Option<Block> {
        let missing = shortfall(self.arms.iter().map(|it| &it.runs));
        let signed = |rho: Option<f64>| or_none(rho.map(|it| format!("{it:+.2}")));
        let row = |it: &&Correlation| {
            let title = Column { name: &it.metric, in_percent: false }.title();
            vec![
                title,
                format!("{}{missing}", it.runs),
                signed(it.rho),
                p_value(it.p),
                p_value(it.holm_p),
                signed(it.pooled_rho),
            ]
        };
        let rows: Vec<_> = self.correlations.iter().map(row).collect();
        let header = ["measure", "runs", "within arms", "uncorrected p", "Holm p", "arms pooled"];
        (!rows.is_empty()).then(|| table("Rank correlation with the gap", header, 2, rows))
    }

    /// Whether the measure that best follows the gap does so detectably, and the figures behind that.
    pub(crate) fn best_measure(&self) -> Option<[String; 2]> {
        let tested = self.correlations.iter().filter(|it| it.holm_p.is_some());
        let all: Vec<_> = tested.filter_map(|it| Some((it, it.rho?, it.p?))).collect();
        let &(best, rho, _) = all.iter().min_by(|a, b| a.2.total_cmp(&b.2))?;
        let name = Column { name: &best.metric, in_percent: false }.words();
        let figures = format!(
            "Spearman {rho:+.2} within arms, over {} runs; Holm p {} over {}",
            best.runs,
            p_value(best.holm_p),
            counted(all.len(), "measure")
        );
        Some(if best.is_significant() {
            let way = if rho > 0.0 { "rises" } else { "falls" };
            [
                format!("The generalisation gap {way} with {name}."),
                format!("That is among runs that differ in their seed alone ({figures})."),
            ]
        } else {
            [
                "No measure detectably tracks the generalisation gap.".into(),
                format!("The nearest is {name} ({figures})."),
            ]
        })
    }

    /// A sentence for each arm that differs from its baseline in settings that its name does not show.
    pub(crate) fn unlike_arms(&self) -> Vec<String> {
        let sentence = |arm: &&Arm| {
            let mut unnamed = arm.differs_in.clone();
            unnamed.retain(|key| !arm.method.contains(&format!("-{key}=")));
            let baseline = arm.baseline.as_ref().filter(|_| !unnamed.is_empty())?;
            Some(format!("{} differs from {baseline} in {}.", arm.method, listed(&unnamed)))
        };
        self.arms.iter().filter_map(sentence).collect()
    }

    fn picture(&self) -> Option<Block> {
        let column = self.headline()?;
        let values = |arm: &&'a Arm| arm.metrics.get(column.name).map_or(&[][..], |it| &it.values);
        let all = self.arms.iter().flat_map(values).copied();
        let (low, high) = (all.clone().reduce(f64::min)?, all.reduce(f64::max)?);
        let series = self.arms.iter().map(|arm| {
            let shares = values(arm).iter().map(|value| (value - low) / (high - low));
            (arm.method.clone() + &shortfall([&arm.runs]), shares.collect())
        });
        (low < high).then(|| Block::Dots {
            title: format!("Each run's {} (a digit counts runs that coincide)", column.title()),
            series: series.collect(),
            ends: [low, high].map(|it| column.value(it)),
        })
    }

    /// The headline metric's differences, and what goes with the gap, in words.
    fn findings(&self, group: &str) -> Vec<String> {
        let Some(column) = self.headline() else { return Vec::new() };
        let place = if group.is_empty() { String::new() } else { format!("{group}: ") };
        let finding = |it: &&Difference| {
            let (difference, p) = (it.difference?, p_value(it.holm_p));
            let verdict = match it.holm_p.zip(it.detectable) {
                Some(_) if it.is_significant() => format!("a significant difference (Holm p {p})"),
                Some((_, size)) => format!(
                    "not significant (Holm p {p}); these runs could detect {}",
                    column.rough(size)
                ),
                None => format!("untested, as {}", it.note?),
            };
            Some(format!(
                "{place}{} against {}, {}: {}, {verdict}.",
                it.method,
                it.baseline,
                column.title(),
                column.signed(difference)
            ))
        };
        let differences = self.differences.iter().filter(|it| it.metric == column.name);
        let measure = self.best_measure().map(|it| format!("{place}{}", it.join(" ")));
        differences.filter_map(finding).chain(measure).collect()
    }
}
