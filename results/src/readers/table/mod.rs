//! Typed columns, from delimited text, a workbook or an `.npy`, without the titles, comments and
//! totals around them. Runs, loss series and logits are views of these.

mod read;
mod summaries;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::{Error, Result};

use super::hints::Hints;
use super::names::{Role, heading, name_key};

/// Below so many rows, a pattern in a column may be chance.
pub(super) const MANY_ROWS: usize = 10;

#[derive(Default)]
pub(super) struct Table {
    headings: Vec<Heading>,
    /// Row after row, with NaN for what is no number.
    values: Vec<f64>,
    /// The line of each row.
    pub(super) lines: Vec<u64>,
    /// What was inferred.
    pub(super) notes: Vec<String>,
}

struct Heading {
    name: String,
    role: Role,
    /// By their lines, the cells that are neither empty nor a plain number, and whether each is a word.
    texts: BTreeMap<u64, (String, bool)>,
}

#[derive(Clone, Copy)]
pub(super) struct Column<'t> {
    table: &'t Table,
    pub(super) place: usize,
    pub(super) name: &'t str,
    /// What its name suggests.
    pub(super) role: Role,
}

impl Table {
    pub(super) fn rows(&self) -> usize {
        self.lines.len()
    }

    /// All that have a name or a cell.
    pub(super) fn columns(&self) -> impl Iterator<Item = Column<'_>> + Clone {
        let column = |(place, it): (usize, _)| {
            let &Heading { ref name, role, .. } = it;
            Column { table: self, place, name, role }
        };
        let all = self.headings.iter().enumerate().map(column);
        all.filter(|it| !it.name.is_empty() || it.has_numbers() || !it.texts().is_empty())
    }

    /// Those that `hints` do not leave out. A name that no column has is refused.
    pub(super) fn columns_for(&self, hints: &Hints) -> Result<Vec<Column<'_>>> {
        if let Some(name) = hints.columns().find(|name| !self.columns().any(|it| it.is(name))) {
            return Err(Error::Invalid(format!(
                "it has no column `{name}`; choose from {}",
                titles(self.columns())
            )));
        }
        Ok(self.columns().filter(|it| !it.is_among(&hints.ignore)).collect())
    }

    /// The values of the columns at these `places`, row after row, in the memory that they have.
    pub(super) fn take(&mut self, places: &[usize]) -> Vec<f64> {
        let (width, mut values) = (self.headings.len(), std::mem::take(&mut self.values));
        for row in 0..self.rows() {
            let kept: Vec<f64> = places.iter().map(|it| values[row * width + it]).collect();
            values[row * places.len()..][..places.len()].copy_from_slice(&kept);
        }
        values.truncate(self.rows() * places.len());
        values
    }

    /// For each row, a number from 0 that it shares with the rows that have the same cells in
    /// `columns` and the same number in `within`.
    pub(super) fn sets<'t>(
        &self,
        within: Option<&Sets>,
        columns: impl IntoIterator<Item = Column<'t>>,
    ) -> Sets {
        let whole =
            within.cloned().unwrap_or_else(|| Sets { of_row: vec![0; self.rows()], count: 1 });
        columns.into_iter().fold(whole, |sets, column| {
            sets.split(|row| (column.number(row).to_bits(), column.texts().get(&self.lines[row])))
        })
    }
}

/// A table's rows, sorted into sets.
#[derive(Clone)]
pub(super) struct Sets {
    pub(super) of_row: Vec<usize>,
    pub(super) count: usize,
}

impl Sets {
    pub(super) fn split<K: Ord>(&self, mut key: impl FnMut(usize) -> K) -> Self {
        let mut numbers = BTreeMap::new();
        let number = |(row, set): (usize, &usize)| {
            let next = numbers.len();
            *numbers.entry((*set, key(row))).or_insert(next)
        };
        let of_row = self.of_row.iter().enumerate().map(number).collect();
        Self { of_row, count: numbers.len() }
    }
}

impl<'t> Column<'t> {
    fn texts(self) -> &'t BTreeMap<u64, (String, bool)> {
        &self.table.headings[self.place].texts
    }

    /// NaN where the cell is no number.
    pub(super) fn number(self, row: usize) -> f64 {
        self.table.values[row * self.table.headings.len() + self.place]
    }

    /// Without the cells that are none.
    pub(super) fn numbers(self) -> impl Iterator<Item = f64> + Clone {
        (0..self.table.rows()).map(move |row| self.number(row)).filter(|it| !it.is_nan())
    }

    pub(super) fn has_numbers(self) -> bool {
        self.numbers().next().is_some()
    }

    /// A number has one spelling, however it was typed.
    pub(super) fn text(self, row: usize) -> Cow<'t, str> {
        match (self.texts().get(&self.table.lines[row]), self.number(row)) {
            (Some((text, _)), _) => text.into(),
            (None, number) if number.is_nan() => "".into(),
            (None, number) => number.to_string().into(),
        }
    }

    /// The cells that are neither a number nor a mark that one is missing, with their rows.
    pub(super) fn words(self) -> impl Iterator<Item = (usize, &'t str)> {
        let row = move |(line, (text, _)): (&u64, &'t (String, bool))| {
            (self.table.lines.partition_point(|it| it < line), &**text)
        };
        self.texts().iter().filter(|it| it.1.1).map(row)
    }

    /// Whether it has more words than numbers.
    pub(super) fn is_text(self) -> bool {
        let words = self.words().count();
        words > self.numbers().take(words).count()
    }

    pub(super) fn is_percentage(self, row: usize) -> bool {
        self.texts().get(&self.table.lines[row]).is_some_and(|it| it.0.ends_with('%'))
    }

    pub(super) fn is_whole(self) -> bool {
        self.has_numbers() && self.numbers().all(|it| it.fract() == 0.0)
    }

    /// Whether it numbers the rows, from 0 or from 1.
    pub(super) fn counts_up(self) -> bool {
        let counts = |first: usize| {
            (0..self.table.rows()).all(|row| self.number(row) == (row + first) as f64)
        };
        self.table.rows() > 1 && (counts(0) || counts(1))
    }

    /// Refuses words.
    pub(super) fn check_numbers(self) -> Result<()> {
        let place = |row: usize| {
            let cell: String = self.text(row).chars().take(40).collect();
            format!("line {} has `{cell}`", self.table.lines[row])
        };
        if let Some((row, word)) = self.words().next() {
            let advice = match word {
                _ if word.contains('±') || word.contains("+/-") => "\n  Give a row for each run.",
                _ if word.starts_with(|it: char| it.is_ascii_digit()) => {
                    "\n  Put any unit in the column's name."
                }
                _ => "",
            };
            let (place, title) = (place(row), self.title());
            return Err(Error::Invalid(format!(
                "{place} in column {title}, where a number should be{advice}"
            )));
        }
        Ok(())
    }

    /// Whether it is the one that a flag calls `name`.
    pub(super) fn is(self, name: &str) -> bool {
        let (own, name) = (name_key(self.name), name_key(heading(name.trim()).0));
        match name.strip_suffix('*') {
            Some(start) => own.starts_with(start),
            None => own == name || own.is_empty() && name.parse() == Ok(self.place),
        }
    }

    pub(super) fn is_among(self, names: &[String]) -> bool {
        names.iter().any(|name| self.is(name))
    }

    pub(super) fn title(self) -> String {
        if self.name.is_empty() { self.place.to_string() } else { format!("`{}`", self.name) }
    }
}

/// The first dozen `items`, with commas between.
pub(super) fn listed(items: impl Iterator<Item = String>) -> String {
    let items =
        items.take(13).enumerate().map(|(place, it)| if place < 12 { it } else { "…".into() });
    items.collect::<Vec<_>>().join(", ")
}

pub(super) fn titles<'t>(columns: impl IntoIterator<Item = Column<'t>>) -> String {
    listed(columns.into_iter().map(Column::title))
}

/// The note on the columns of `table` that are not `used`, if there are any.
pub(super) fn unused(table: &Table, used: &[Column<'_>]) -> Option<String> {
    let used: BTreeSet<usize> = used.iter().map(|it| it.place).collect();
    let others = titles(table.columns().filter(|it| !used.contains(&it.place)));
    (!others.is_empty()).then(|| format!("columns left out: {others}"))
}
