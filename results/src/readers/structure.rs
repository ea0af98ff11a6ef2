//! What the first records of a text show: where its rows start, and what each column is for.

use std::collections::BTreeMap;

use flatlab_shared::{Error, Result, require};

use super::delimited::{Delimited, Record, is_missing};
use super::hints::Hints;
use super::names::{LABEL_NAMES, names_a_clock, plain_name};

/// Columns that are neither logits nor labels, if their cells bear the name out: a class may be
/// called `id` or `loss` too. The first hold whole numbers, and the second none below 0.
const COUNTER_NAMES: &[&str] =
    &["id", "idx", "index", "row", "epoch", "pred", "y_pred", "predicted", "prediction", "correct"];
const AMOUNT_NAMES: &[&str] = &["confidence", "loss"];
const ROW_NAMES: &[&str] = &["id", "idx", "index", "row"];
/// What Weights & Biases exports beside each run's column.
const COMPANIONS: [&str; 3] = ["__MIN", "__MAX", " - _step"];

/// What a file's columns are, which decides the names that set one aside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    Classes,
    Series,
    /// Inputs and a target, which may be called anything.
    Examples,
}

/// What a column is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    Label,
    Aside,
    Blank,
}

fn is_whole(cell: &str) -> bool {
    cell.parse::<i64>().is_ok()
}

/// Whether `cells` are the whole numbers from `first` up, two or more of them.
fn counts_from<'a>(first: usize, cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    cells.clone().count() >= 2 && cells.zip(first..).all(|(cell, count)| cell.parse() == Ok(count))
}

/// Whether nine in ten of `cells` have decimals, as a program's floats do and its counters never do.
fn are_floats<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    10 * cells.clone().filter(|cell| is_whole(cell)).count() < cells.count()
}

/// What the first records show of the table.
pub(super) struct Structure<'a> {
    /// How many records stand above the rows.
    pub(super) start: usize,
    pub(super) header: Option<&'a Record>,
    rows: Vec<&'a Record>,
    /// For each column.
    pub(super) is_text: Vec<bool>,
    /// Whether it has decimals, and how many such columns and how many of numbers there are.
    has_floats: Vec<bool>,
    float_columns: usize,
    number_columns: usize,
}

impl<'a> Structure<'a> {
    pub(super) fn of(source: &Delimited<'_>, sample: &'a [Record], hints: &Hints) -> Result<Self> {
        let numbers = |record: &Record| record.cells().filter_map(|it| source.number(it)).count();
        let mut by_width: BTreeMap<usize, Vec<&Record>> = BTreeMap::new();
        for record in sample.iter().filter(|it| numbers(it) > 0 && !it.is_comment()) {
            by_width.entry(record.len()).or_default().push(record);
        }
        let weight =
            |(_, rows): &(usize, Vec<&Record>)| rows.iter().map(|it| numbers(it)).sum::<usize>();
        let Some((width, usual)) = by_width.into_iter().max_by_key(weight) else {
            return Err(Error::Invalid("it has no rows of numbers".into()));
        };
        let is_text = |column: usize| {
            let words = usual.iter().filter(|it| is_word(source, it.cell(column))).count();
            2 * words > usual.len()
        };
        let is_text: Vec<bool> = (0..width).map(is_text).collect();

        // A row with a flaw must count as a row, so that it is refused and not taken for a title.
        let first =
            (0..width).find(|&it| !is_text[it] && !usual[usual.len() - 1].cell(it).is_empty());
        let is_row = |record: &Record| {
            let opens_with_number = first.and_then(|it| source.number(record.cell(it))).is_some();
            let is_all_missing = record.len() == width && record.cells().all(is_missing);
            !record.is_comment()
                && (2 * numbers(record) > width
                    || is_all_missing
                    || opens_with_number
                        && (record.len() >= width
                            || !is_text[0] && numbers(record) == record.len()))
        };
        let is_title = |place: usize| {
            let is_above_names =
                sample.get(place + 1).is_some_and(|it| numbers(it) == 0 && it.len() > 1);
            sample[place].len() == 1 && width > 1 && is_above_names
        };
        let first_row = (0..sample.len()).find(|&place| is_row(&sample[place]) && !is_title(place));
        let mut start = first_row.unwrap_or(sample.len());
        require!(start < sample.len(), "it has no rows of numbers");
        let is_header = match hints.header {
            Some(answer) => {
                answer
                    && (start == 0
                        || numbers(&sample[start - 1]) > 0
                        || sample[start - 1].len() + 1 < width)
            }
            None => numbers_columns(source, &sample[start], &sample[start + 1..], &is_text)?,
        };
        start += usize::from(is_header);
        let is_full =
            |record: &&Record| record.len() + 1 >= width && (record.len() > 1 || width <= 2);
        // NumPy writes names as a comment, which counts unless there are plain ones above it.
        let plain =
            sample[..start].iter().rfind(|it| !it.is_comment()).filter(|it| it.len() == width);
        let header = plain.or(sample[..start].last().filter(is_full));
        let rows = sample[start..]
            .iter()
            .filter(|it| numbers(it) > 0 && !it.is_comment() && !it.is_summary());
        let rows: Vec<&Record> = rows.collect();
        let is_bracketed = |cell: &&str| {
            cell.starts_with('[') != cell.ends_with(']')
                && source.number(cell.trim_matches(['[', ']', ' '])).is_some()
        };
        if let Some(cell) = rows.iter().flat_map(|it| it.cells()).find(is_bracketed) {
            return Err(Error::Invalid(format!(
                "its numbers stand in brackets, as in `{cell}`\n  Save the array with np.save or np.savetxt, rather than print it."
            )));
        }
        let has_floats =
            |column: usize| !is_text[column] && are_floats(rows.iter().map(|it| it.cell(column)));
        let has_floats: Vec<bool> = (0..width).map(has_floats).collect();
        let float_columns = has_floats.iter().filter(|&&it| it).count();
        let number_columns = is_text.iter().filter(|&&it| !it).count();
        Ok(Self { start, header, rows, is_text, has_floats, float_columns, number_columns })
    }

    /// Each column's name, or an empty one.
    pub(super) fn names(&self) -> Vec<&'a str> {
        let width = self.is_text.len();
        let mut names: Vec<&str> = self.header.into_iter().flat_map(Record::cells).collect();
        // NumPy puts a `#` before the names.
        if names.first() == Some(&"#") && names.len() > width {
            names.remove(0);
        }
        names.resize(names.len().max(width), "");
        // R's `write.table` gives the row names no name.
        if self.header.is_some_and(|it| it.len() + 1 == width) && self.opens_with_index() {
            names.rotate_right(1);
        }
        names
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &'a str> + Clone {
        self.rows.iter().map(move |row| row.cell(column))
    }

    fn opens_with_index(&self) -> bool {
        self.is_text[0] || self.cells(0).all(is_whole)
    }

    /// What each column is for, and notes on what is left out.
    pub(super) fn columns(
        &self,
        source: &Delimited<'_>,
        hints: &Hints,
        contents: Contents,
    ) -> Result<(Vec<Role>, Vec<String>)> {
        let (names, mut notes, mut columns) = (self.names(), Vec::new(), Vec::new());
        if let Some(header) = self.header {
            notes.push(format!("line {} names the columns", header.line));
        }
        if self.start > usize::from(self.header.is_some()) {
            notes.push("the titles or comments above the rows are left out".into());
        }
        let is_counted = |place: usize| self.cells(place).all(is_label);
        let counted_columns = (0..self.is_text.len()).filter(|&it| is_counted(it)).count();
        for (place, name) in names.iter().enumerate() {
            let (plain, is_first) = (plain_name(name), columns.iter().all(|&it| it == Role::Blank));
            let is_text = self.is_text.get(place) == Some(&true);
            let is_inner = place > 0 && place + 1 < names.len() && !is_first;
            let is_counter = COUNTER_NAMES.contains(&plain.as_str())
                || plain.ends_with("_id")
                || plain.starts_with("unnamed_");
            let column = if plain.is_empty() && self.cells(place).all(str::is_empty) {
                Role::Blank
            } else if is_text && (self.header.is_some() || !is_inner) {
                Role::Aside
            } else if contents == Contents::Examples {
                let is_index = is_first
                    && if plain.is_empty() || hints.index.is_some() {
                        self.is_index(source, place, &names, hints)?
                    } else {
                        ROW_NAMES.contains(&plain.as_str()) || plain.starts_with("unnamed_")
                    };
                if is_index { Role::Aside } else { Role::Value }
            } else if contents == Contents::Series {
                let is_summary =
                    Record::names_a_summary(name) || COMPANIONS.iter().any(|it| name.ends_with(it));
                let is_clock = match hints.index.filter(|_| is_first) {
                    Some(answer) => answer,
                    None => names_a_clock(&plain) || is_first && self.is_clock(source, place),
                };
                match (is_clock, columns.contains(&Role::Label)) {
                    (true, false) => Role::Label,
                    (false, _) if !is_summary => Role::Value,
                    _ => Role::Aside,
                }
            } else if is_counter && is_counted(place)
                || AMOUNT_NAMES.contains(&plain.as_str())
                    && self.cells(place).all(|it| source.number(it).is_none_or(|it| it >= 0.0))
            {
                Role::Aside
            } else if LABEL_NAMES.contains(&plain.as_str()) && self.cells(place).all(is_label) {
                if columns.contains(&Role::Label) { Role::Aside } else { Role::Label }
            } else if is_first && self.is_index(source, place, &names, hints)? {
                Role::Aside
            } else {
                Role::Value
            };
            let title = if name.is_empty() { place.to_string() } else { format!("`{name}`") };
            if column == Role::Aside {
                notes.push(format!("column {title} is left out: it names or describes the rows"));
            } else if contents == Contents::Series {
                notes.extend(
                    (column == Role::Label).then(|| format!("column {title} numbers the rows")),
                );
            } else if column == Role::Value
                && contents == Contents::Classes
                && self.rows.len() >= 10
                && is_counted(place)
                && counted_columns <= 2
                && self.others_are_floats(place)
            {
                notes.push(format!(
                    "warning: only column {title} holds whole numbers, yet it is read like the rest; \
                     if they are labels, head it `label`"
                ));
            }
            columns.push(column);
        }
        Ok((columns, notes))
    }

    /// Whether `column`, beside others, holds whole numbers that rise, as epochs do.
    fn is_clock(&self, source: &Delimited<'_>, column: usize) -> bool {
        let values = self.cells(column).map(|it| source.number(it).filter(|it| it.fract() == 0.0));
        let values: Vec<f64> = values.collect::<Option<_>>().unwrap_or_default();
        let has_others =
            self.float_columns > usize::from(self.has_floats.get(column) == Some(&true));
        has_others && values.len() >= 3 && values.is_sorted_by(|a, b| a < b)
    }

    fn others_are_floats(&self, column: usize) -> bool {
        let floats = self.float_columns - usize::from(self.has_floats.get(column) == Some(&true));
        // One more column may hold labels.
        floats >= 2 && floats + 2 >= self.number_columns
    }

    fn is_index(
        &self,
        source: &Delimited<'_>,
        column: usize,
        names: &[&str],
        hints: &Hints,
    ) -> Result<bool> {
        let is_unnamed = plain_name(names[column]).is_empty()
            && names.len() > column + 1
            && names[column + 1..].iter().all(|it| !it.is_empty());
        // NumPy writes row numbers as floats, which over a few rows could be chance.
        let is_spelt_out = self.rows.len() >= 4 || self.cells(column).all(is_whole);
        let counts = is_spelt_out && counts_up(self.cells(column).map(|it| source.number(it)));
        if let Some(answer) = hints.index {
            return Ok(answer);
        }
        if is_unnamed && self.cells(column).all(is_whole)
            || counts && self.others_are_floats(column)
        {
            return Ok(true);
        }
        require!(
            !counts || self.rows.len() < 4 || names.len() == column + 1,
            "its first column counts up by one, so it could be row numbers or values\n  \
             Say which with --index yes or --index no."
        );
        Ok(false)
    }
}

/// `3`, or `3.0` as a program that keeps everything in floats writes it.
fn is_label(cell: &str) -> bool {
    is_missing(cell) || cell.replace(',', ".").parse::<f64>().is_ok_and(|it| it.fract() == 0.0)
}

/// Whether `record` is a header like pandas's `0,1,2`, which looks like a row.
fn numbers_columns(
    source: &Delimited<'_>,
    record: &Record,
    below: &[Record],
    is_text: &[bool],
) -> Result<bool> {
    let numbers = record.cells().filter(|cell| source.number(cell).is_some());
    let is_named = record.cells().zip(is_text).any(|(cell, is_text)| {
        let is_filled_below = below.first().is_some_and(|it| !it.cell(0).is_empty());
        !is_text && is_word(source, cell) || record.cell(0).is_empty() && is_filled_below
    });
    if is_named {
        return Ok(numbers.clone().eq(["0"])
            || [0, 1].into_iter().any(|it| counts_from(it, numbers.clone())));
    }
    let cells = below.iter().flat_map(Record::cells).filter(|cell| source.number(cell).is_some());
    if below.is_empty() || !counts_from(0, numbers.clone()) {
        let wholes: Option<Vec<u64>> = record.cells().map(|it| it.parse().ok()).collect();
        let could_be_classes = wholes
            .is_some_and(|it| it.len() > 1 && it.is_sorted_by(|a, b| a < b))
            && are_floats(cells);
        require!(
            !could_be_classes || counts_from(1, numbers),
            "line {} has only rising whole numbers, so it could be class numbers or a row\n  \
             Say which with --header yes or --header no.",
            record.line
        );
        return Ok(could_be_classes);
    }
    // Labels with their row numbers begin `0,1` as readily as a header does.
    let is_indexed = counts_from(1, below.iter().map(|it| it.cell(0)));
    let is_short = record.len() + 1 == is_text.len();
    require!(
        is_short || is_indexed || are_floats(cells),
        "line {} counts up from 0, so it could be column names or a row\n  \
         Say which with --header yes or --header no.",
        record.line
    );
    Ok(is_short || !is_indexed)
}

pub(super) fn is_word(source: &Delimited<'_>, cell: &str) -> bool {
    source.number(cell).is_none() && !is_missing(cell)
}

/// Whether `values` could be row numbers.
pub(super) fn counts_up(values: impl Iterator<Item = Option<f64>> + Clone) -> bool {
    let from = |first: u32| values.clone().zip(first..).all(|(it, count)| it == Some(count.into()));
    values.clone().count() >= 2 && (from(0) || from(1))
}
