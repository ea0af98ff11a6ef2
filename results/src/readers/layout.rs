//! What the first records of a text show: where its rows start, and what its columns are called.

use std::collections::BTreeSet;

use csv::StringRecord;
use flatlab_shared::{Result, require};

use super::delimited::{Delimited, Record};
use super::names::{Role, heading, is_missing, is_summary};
use crate::runs::group_by;

pub(super) struct Layout {
    /// How many records stand above the rows.
    pub(super) start: usize,
    pub(super) header: Option<Record>,
    /// One for each column. A name may be empty.
    pub(super) names: Vec<String>,
    /// The first cells of the first rows that have a number.
    openings: BTreeSet<String>,
    /// Whether those are words that never repeat.
    has_ids: bool,
}

fn opening(cells: &StringRecord) -> &str {
    cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default()
}

/// `#2` names a row, and `#N/A` is a value.
fn after_hash(cells: &StringRecord) -> Option<&str> {
    let rest = opening(cells).strip_prefix('#').filter(|it| it.parse::<u64>().is_err());
    rest.filter(|_| !is_missing(opening(cells)))
}

fn is_whole(cell: &str) -> bool {
    cell.parse::<i64>().is_ok()
}

impl Layout {
    pub(super) fn of(source: &Delimited<'_>, is_header: Option<bool>) -> Result<Self> {
        let sample = source.sample();
        let numbers =
            |cells: &StringRecord| cells.iter().filter_map(|it| source.number(it)).count();
        let plain = sample.iter().map(|it| &it.1).filter(|it| after_hash(it).is_none());
        let weight = |rows: &Vec<&StringRecord>| {
            rows.iter().map(|it| 100 * numbers(it) + it.len()).sum::<usize>()
        };
        let usual = group_by(plain.clone(), |it| (it.len(), numbers(it) > 0))
            .into_iter()
            .max_by_key(weight);
        let usual = usual.unwrap_or_default();
        require!(!usual.is_empty(), "it has no rows of numbers");
        let (width, first) = (usual[0].len(), &usual[0][0]);
        require!(
            !first.starts_with('[')
                || first.contains(']') && width > 1
                || !usual[0][width - 1].ends_with(']'),
            "its numbers stand in brackets\n  Save the array with np.save or np.savetxt, rather than print it."
        );
        let is_word = |cell: &str| source.is_word(cell) && !is_summary(cell);
        let is_numeric =
            |at: usize| 2 * usual.iter().filter(|it| is_word(&it[at])).count() <= usual.len();
        let is_numeric: Vec<bool> = (0..width).map(is_numeric).collect();
        // How many of the cells that should be numbers are, and how many are words.
        let tally = |cells: &StringRecord| {
            let cells = cells.iter().zip(&is_numeric).filter(|it| *it.1).map(|it| it.0);
            (
                cells.clone().filter_map(|it| source.number(it)).count(),
                cells.filter(|it| source.is_word(it)).count(),
            )
        };
        // A row with a flaw must count as a row, so that it is refused and not taken for a title.
        let is_row =
            |it: &StringRecord| after_hash(it).is_none() && tally(it).0 >= tally(it).1.max(1);
        let first_full = sample.iter().position(|it| it.1.len() >= width && is_row(&it.1));
        let first_full =
            first_full.or(sample.iter().position(|it| it.1.len() == width).map(|it| it + 1));
        let above = &sample[..first_full.unwrap_or_default()];

        // NumPy writes names as a comment, which counts unless there are plain ones.
        let names_in = |cells: &StringRecord| -> Vec<String> {
            let skipped = usize::from(&cells[0] == "#" && cells.len() > width);
            let name = |it: &str| it.strip_prefix("# ").unwrap_or(it).to_owned();
            cells.iter().skip(skipped).map(name).collect()
        };
        let fit = |(place, (_, cells)): (usize, &Record)| {
            let (names, is_plain) = (names_in(cells), after_hash(cells).is_none());
            let filled = names.iter().filter(|it| !is_missing(it)).count().min(width);
            let is_wide = names.len() == width || is_plain && names.len() + 1 >= width;
            let has_names =
                !is_row(cells) && (tally(cells).1 > 0 || numbers(cells) == 0 && filled > 0);
            let known = names.iter().any(|it| heading(it).1 != Role::Unknown);
            (is_wide && has_names).then_some((filled, is_plain, known, place))
        };
        let mut header = above.iter().enumerate().filter_map(fit).max().map(|it| it.3);
        let is_first =
            |it: &Record| is_row(&it.1) || it.1.len() == width && it.1.iter().all(is_missing);
        let mut start = header.map_or(sample.iter().position(is_first).unwrap_or(0), |it| it + 1);
        let mut names = header.map(|it| names_in(&sample[it].1)).unwrap_or_default();
        let is_telling = names.iter().any(|it| heading(it).1 != Role::Unknown);
        let is_numbered = match is_header {
            _ if start >= sample.len() || is_telling && names.len() >= width => false,
            Some(answer) => answer && names.len() < width,
            None => numbers_columns(source, &sample[start..], width, header.is_none())?,
        };
        if is_numbered {
            (header, names, start) = (Some(start), names_in(&sample[start].1), start + 1);
        }

        let rows = sample[start..].iter().map(|it| &it.1).filter(|it| after_hash(it).is_none());
        let firsts: Vec<&str> = rows.filter(|it| numbers(it) > 0).map(opening).collect();
        let openings: BTreeSet<String> = firsts.iter().map(|&it| it.into()).collect();
        if header.is_some() && names.len() + 1 == width {
            // R's `write.table` gives the row names no name.
            let is_named = openings.len() == firsts.len()
                && match heading(&names[0]).1 {
                    Role::Seed | Role::Id | Role::Position => false,
                    role => {
                        firsts.iter().all(|it| is_whole(it))
                            || role == Role::Unknown && !is_numeric[0]
                    }
                };
            if is_named {
                names.insert(0, String::new());
            } else if names.len() == 1 || !is_telling {
                header = None;
            }
        }
        if header.is_none() {
            names = vec![String::new(); width];
        }
        // Such as a row of units.
        let is_remark = |it: &&Record| {
            let has_units = tally(&it.1).1 > 0 || it.1.iter().all(|it| it.is_empty() || it == "-");
            numbers(&it.1) == 0 && has_units && !openings.contains(opening(&it.1))
        };
        start += sample[start..].iter().take_while(is_remark).count();
        let has_ids = !is_numeric[0] && openings.len() == firsts.len() && firsts.len() > 3;
        Ok(Self { has_ids, start, header: header.map(|it| sample[it].clone()), names, openings })
    }

    /// A name may start with `#` too, but not as `# sgd`, or `#sgd` beside `sgd`.
    pub(super) fn is_comment(&self, source: &Delimited<'_>, cells: &StringRecord) -> bool {
        after_hash(cells).is_some_and(|rest| {
            !rest.starts_with(char::is_alphabetic)
                || self.openings.contains(rest)
                || cells.len() != self.names.len()
                || cells.iter().all(|it| source.number(it).is_none())
        })
    }

    /// Whether `cells` are a note or a heading: text in less than half the columns, and no number.
    pub(super) fn is_remark(&self, source: &Delimited<'_>, cells: &StringRecord) -> bool {
        let filled = cells.iter().filter(|it| !it.is_empty());
        2 * filled.clone().count() <= self.names.len()
            && filled.clone().all(|it| source.is_word(it))
            && !self.openings.is_empty()
            && (!self.has_ids || cells.as_slice().contains(' '))
            && !self.openings.contains(opening(cells))
    }
}

/// Whether the first of `records` is a header like pandas's `0,1,2`, which looks like a row.
fn numbers_columns(
    source: &Delimited<'_>,
    records: &[Record],
    width: usize,
    may_ask: bool,
) -> Result<bool> {
    let [(line, cells), (_, next), ..] = records else { return Ok(false) };
    let numbers = cells.iter().filter(|it| source.number(it).is_some());
    let Ok(wholes) = numbers.map(str::parse).collect::<std::result::Result<Vec<u64>, _>>() else {
        return Ok(false);
    };
    let counts_from = |first: u64| wholes.iter().zip(first..).all(|(&it, count)| it == count);
    let is_name = |(cell, below): (&str, &str)| {
        (cell.is_empty() || source.is_word(cell)) && source.number(below).is_some()
    };
    let is_named =
        cells.iter().zip(next).any(is_name) || cells[0].is_empty() && !next[0].is_empty();
    let below = records[1..].iter().flat_map(|it| &it.1).filter(|it| source.number(it).is_some());
    // Nine in ten of a program's floats have decimals, and its counters never do.
    let has_floats = 10 * below.clone().filter(|it| is_whole(it)).count() < below.count();
    if wholes.len() < 2 || !wholes.is_sorted_by(|a, b| a < b) {
        return Ok(is_named && wholes == [0]);
    }
    if (counts_from(0) || counts_from(1)) && (is_named || has_floats || cells.len() + 1 == width) {
        return Ok(true);
    }
    // Labels with their row numbers begin `0,1` as readily as a header does.
    let is_indexed = records[1..].iter().zip(1..).all(|(it, count)| it.1[0].parse() == Ok(count));
    require!(
        !may_ask || !has_floats && (!counts_from(0) || is_indexed && records.len() > 2),
        "line {line} has only rising whole numbers, so it could be column names or a row\n  \
         Say which with --header yes or --header no."
    );
    Ok(false)
}
