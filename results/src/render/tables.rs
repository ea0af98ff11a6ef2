//! Every run, metric and test of a comparison, as headings, tables and notes of plain text.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::statistics::Test;

use super::block::{Block, or_none, table};
use super::column::Column;
use super::part::{Part, parts};
use super::words::{p_value, shortfall, tally};
use crate::comparison::{Arm, Comparison, Correlation};
use crate::runs::{Run, SECONDS, Status, label};

/// More would not fit across a terminal or a page.
const METRICS_ACROSS: usize = 4;
pub(crate) const KEY: [&str; 4] = [
    "Figures are mean ± sample SD over the finished runs. Tests are two-sided.",
    "Holm's p, the interval and the detectable difference come from the test that is named, and share one correction.",
    "It covers the methods within one metric, not all metrics together.",
    "A true difference of the detectable size would be called significant four times in five.",
];

/// Whose figures the rows marked `(paper)` are, if there are any.
pub(crate) fn credit(comparison: &Comparison) -> Option<String> {
    let paper = comparison.arms.iter().find_map(|arm| arm.paper.as_ref());
    paper.map(|it| format!("Rows marked (paper) are not flatlab's: they quote {}.", it.source))
}

/// All that `compare --all` prints.
pub fn blocks(comparison: &Comparison) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (group, part) in parts(comparison) {
        blocks.extend((!group.is_empty()).then(|| Block::Heading(label(group))));
        let asides = part.headline().map(|&column| part.asides(column)).unwrap_or_default();
        let size = Some(part.size_in_words() + ".").filter(|it| it.len() > 1);
        blocks.push(Block::Notes(part.opening().into_iter().chain(asides).chain(size).collect()));
        blocks.extend(part.each_run());
        blocks.push(Block::Notes(part.troubles()));
        blocks.extend(part.means(METRICS_ACROSS));
        blocks.extend(part.differences());
        blocks.extend(part.correlations());
        blocks.extend(part.picture());
    }
    let notes = KEY.map(String::from).into_iter().chain(credit(comparison));
    let notes = notes.chain(comparison.notes.clone());
    blocks.push(Block::Notes(notes.collect()));
    blocks.push(Block::Notes(comparison.inferred.clone()));
    blocks.retain(|block| !matches!(block, Block::Notes(notes) if notes.is_empty()));
    blocks
}

fn continued(title: &str, index: usize) -> String {
    if index == 0 { title.into() } else { format!("{title}, continued") }
}

impl<'a> Part<'a> {
    pub(crate) fn each_run(&self) -> Vec<Block> {
        let has_seeds = self.runs.iter().any(|run| run.seed.is_some());
        let leaves_out = self.runs.iter().any(|run| run.seed_and_example().1.is_some());
        let names = ["Method", if has_seeds { "Seed" } else { "Run" }, "Example left out"];
        let names = &names[..2 + usize::from(leaves_out)];
        let mut blocks = Vec::new();
        for (index, columns) in self.columns.chunks(METRICS_ACROSS + 2).enumerate() {
            let row = |run: &&Run| {
                let cell = |column: &Column<'_>| match run.status {
                    Status::Finished => {
                        or_none(run.metrics.get(column.name).map(|&it| column.value(it)))
                    }
                    other => other.name().into(),
                };
                let (seed, example) = run.seed_and_example();
                let which = if has_seeds { seed } else { run.label.clone() };
                let texts = [Some(self.title(&run.method).full()), which, example].map(or_none);
                texts.into_iter().take(names.len()).chain(columns.iter().map(cell)).collect()
            };
            let header = names.iter().map(|&it| it.into()).chain(columns.iter().map(Column::title));
            let rows = self.runs.iter().map(row).collect();
            blocks.push(table(&continued("Every run", index), header, names.len(), rows));
        }
        blocks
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
                    [self.title(&arm.method).full(), tally(&arm.runs)]
                        .into_iter()
                        .chain(columns.iter().map(cell).map(or_none))
                        .collect(),
                );
                let Some(paper) = &arm.paper else { continue };
                let cell = |it: &Column<'_>| {
                    Some(it.spread(*paper.means.get(it.name)?, paper.sds.get(it.name).copied()))
                };
                if columns.iter().any(|it| cell(it).is_some()) {
                    let name = format!("{} (paper)", self.title(&arm.method).short());
                    let name = [name, paper.runs.to_string()];
                    rows.push(
                        name.into_iter().chain(columns.iter().map(cell).map(or_none)).collect(),
                    );
                }
            }
            let header = ["Method", "Runs"]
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
                self.title(&difference.method).full(),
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
                "Metric",
                "Method",
                "Runs",
                "Test",
                "Difference",
                "95% interval",
                "Detectable",
                "Student p",
                "Welch p",
                "Paired p",
                "Holm p",
            ];
            blocks.push(table(
                &format!("Differences from {}", self.title(baseline).full()),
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
        let header = ["Measure", "Runs", "Within arms", "Uncorrected p", "Holm p", "Arms pooled"];
        (!rows.is_empty()).then(|| table("Rank correlation with the gap", header, 2, rows))
    }

    fn picture(&self) -> Option<Block> {
        let column = self.headline()?;
        let values = |arm: &&'a Arm| arm.metrics.get(column.name).map_or(&[][..], |it| &it.values);
        let all = self.arms.iter().flat_map(values).copied();
        let (low, high) = (all.clone().reduce(f64::min)?, all.reduce(f64::max)?);
        let series = self.arms.iter().map(|arm| {
            let shares = values(arm).iter().map(|value| (value - low) / (high - low));
            (self.title(&arm.method).full() + &shortfall([&arm.runs]), shares.collect())
        });
        (low < high).then(|| Block::Dots {
            title: format!("{} of each run (a digit counts runs that coincide)", column.title()),
            series: series.collect(),
            ends: [low, high].map(|it| column.value(it)),
        })
    }
}
