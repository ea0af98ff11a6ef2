//! The verdict, and the one table behind it.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::test_in_words;
use super::block::{Block, or_none, table};
use super::cautions::{Readings, first_few};
use super::column::Column;
use super::part::{Part, parts};
use super::tables::credit;
use super::terminal::{WIDTH, table_width};
use super::words::{p_value, tally};
use crate::comparison::{Arm, Comparison, Difference};
use crate::runs::{Status, label};

/// Of runs that fell short, and of arms that are unlike their baseline.
pub(crate) const MOST_LISTED: usize = 3;
/// Follows a mean that differs significantly from its baseline's. A space keeps the others in line.
pub(super) const STAR: char = '*';

/// What `compare` prints unless it is asked for all.
pub fn summary(comparison: &Comparison) -> Vec<Block> {
    let (mut blocks, mut told) = (Vec::new(), BTreeSet::new());
    let readings = Readings::of(comparison);
    for (group, part) in parts(comparison) {
        blocks.extend((!group.is_empty()).then(|| Block::Heading(label(group))));
        blocks.push(Block::Notes(part.opening()));
        let column = part.headline().copied();
        blocks.extend(column.map(|column| part.one_table(column)));
        let own = readings.about(group).into_iter().filter(|it| told.insert(it.clone()));
        let lists = [part.troubles(), part.unlike_arms()].map(|it| first_few(it, MOST_LISTED));
        let asides = column.map(|column| part.asides(column)).unwrap_or_default();
        blocks.push(Block::Notes(own.chain(lists.concat()).chain(asides).collect()));
    }
    let key = test_in_words(comparison.comparisons.iter()).map(|test| {
        format!(
            "Figures are mean ± sample SD. {STAR} marks Holm p < 0.05 ({test}). The p-values and the \
             intervals are corrected for the number of methods."
        )
    });
    let key = key.unwrap_or("Figures are mean ± sample SD.".into());
    blocks.push(Block::Notes([key].into_iter().chain(credit(comparison)).collect()));
    blocks.retain(|block| !matches!(block, Block::Notes(notes) if notes.is_empty()));
    blocks
}

/// The rows of one table, in which each arm has its means.
pub(super) struct Means<'a> {
    part: &'a Part<'a>,
    differences: BTreeMap<[&'a str; 2], &'a Difference>,
}

impl<'a> Means<'a> {
    pub(super) fn of(part: &'a Part<'a>) -> Self {
        let keyed = part.differences.iter().map(|&it| ([it.method.as_str(), &it.metric], it));
        Self { part, differences: keyed.collect() }
    }

    fn difference(&self, arm: &'a Arm, column: Column<'a>) -> Option<&'a Difference> {
        self.differences.get(&[arm.method.as_str(), column.name]).copied()
    }

    /// Whether the size alone would not say how many runs stand behind each row.
    pub(super) fn needs_counts(&self) -> bool {
        let is_odd = |arm: &&Arm| {
            let has_others = arm.runs.keys().any(|it| *it != Status::Finished);
            has_others || arm.runs != self.part.arms[0].runs || arm.paper.is_some()
        };
        self.part.arms.iter().any(is_odd)
    }

    /// Its mean ± SD, and a [`STAR`] or a space.
    fn cell(&self, arm: &'a Arm, column: Column<'a>) -> Option<String> {
        let sample = arm.metrics.get(column.name)?.sample;
        let is_whole = Some(&sample.count) == arm.runs.get(&Status::Finished);
        let count = if is_whole { String::new() } else { format!(" (n = {})", sample.count) };
        let is_significant = self.difference(arm, column).is_some_and(Difference::is_significant);
        let mark = if is_significant { STAR } else { ' ' };
        Some(format!("{}{count}{mark}", column.spread(sample.mean, sample.sd)))
    }

    /// The row of `arm`, and then that of the paper's figures for it. A column that is `None` is empty.
    /// An arm that was passed over has no row.
    pub(super) fn rows(
        &self,
        arm: &'a Arm,
        columns: &[Option<Column<'a>>],
        has_counts: bool,
    ) -> Vec<Vec<String>> {
        if self.part.passes_over(arm) {
            return Vec::new();
        }
        let title = self.part.title(&arm.method);
        let row = |name: String, count: String, cell: &dyn Fn(Column<'a>) -> Option<String>| {
            let cells = columns.iter().map(|&it| it.and_then(cell).unwrap_or(or_none(None) + " "));
            [name].into_iter().chain(has_counts.then_some(count)).chain(cells).collect()
        };
        let quoted = arm.paper.as_ref().map(|paper| {
            row(format!("{} (paper)", title.short()), paper.runs.to_string(), &|it| {
                Some(it.spread(*paper.means.get(it.name)?, paper.sds.get(it.name).copied()) + " ")
            })
        });
        let own = row(title.full(), tally(&arm.runs), &|column| self.cell(arm, column));
        [own].into_iter().chain(quoted).collect()
    }
}

impl Part<'_> {
    /// Under its size: the `headline` with its differences, and as many other main metrics as fit.
    fn one_table(&self, headline: Column<'_>) -> Block {
        let (means, columns) = (Means::of(self), self.main_columns());
        let (has_counts, tested) = (means.needs_counts(), self.differences_in(headline.name));
        let text_columns = 1 + usize::from(has_counts);
        let titles = columns.iter().map(|it| it.title() + " ");
        let header = ["Method", "Runs"][..text_columns].iter().map(|&it| it.into()).chain(titles);
        let (mut header, mut rows) = (Vec::from_iter(header), Vec::new());
        let place = text_columns + 1;
        if !tested.is_empty() {
            header.splice(place..place, ["Difference (95% interval)", "Holm p"].map(String::from));
        }
        let wanted = Vec::from_iter(columns.iter().copied().map(Some));
        for arm in &self.arms {
            let mut difference = means.difference(arm, columns[0]);
            for mut row in means.rows(arm, &wanted, has_counts) {
                let cells = difference.take().and_then(|it| {
                    let interval = it.interval.map(|it| format!(" ({})", headline.interval(it)));
                    let size = headline.signed(it.difference?) + &interval.unwrap_or_default();
                    Some([size, p_value(it.holm_p)])
                });
                let cells = cells.unwrap_or_else(|| [None, None].map(or_none));
                row.splice(place..place, cells.into_iter().filter(|_| !tested.is_empty()));
                rows.push(row);
            }
        }
        let least = header.len() + 1 - columns.len();
        while header.len() > least && table_width(&header, &rows) > WIDTH {
            header.pop();
            rows.iter_mut().for_each(|row| row.truncate(header.len()));
        }
        table(&self.size_in_words(), header, text_columns, rows)
    }
}
