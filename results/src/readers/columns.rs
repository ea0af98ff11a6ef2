//! Files that are read by column: the losses of several runs, or a model's examples.

use std::borrow::Cow;

use flatlab_shared::dynamics::{Examples, Losses, Series};
use flatlab_shared::{Error, Result, require};

use super::delimited::{Delimited, Record};
use super::hints::Hints;
use super::names::{names_a_clock, plain_name};
use super::structure::Contents;
use super::{matrix, npy};

/// The most bytes in such a file.
pub const MAX_COLUMN_BYTES: u64 = 128 << 20;

/// What the name of a run's column starts with.
const RUN_NAMES: [&str; 3] = ["run", "seed", "without"];

/// Whether a text that starts with `bytes` names its columns as runs or losses, and so holds no logits.
pub fn names_runs(bytes: &[u8]) -> bool {
    let names_a_run = |name: &String| {
        RUN_NAMES.contains(&name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_'))
            || name.split('_').any(|word| word == "loss") && !name.contains("train")
    };
    let is_header = |record: &Record| {
        let names = record.cells().map(plain_name);
        let names: Vec<String> = names.filter(|it| !it.is_empty() && !names_a_clock(it)).collect();
        names.len() >= 2 && names.iter().all(names_a_run)
    };
    let opening = &bytes[..bytes.len().min(1 << 16)];
    Delimited::read(opening).is_ok_and(|source| source.sample().iter().any(is_header))
}

/// Reads delimited text or `.npy`. Columns may end early, but have no gaps. Of the [`Series`], only
/// the runs and the notes are set.
pub fn read_columns(bytes: &[u8], hints: &Hints) -> Result<Series> {
    read(bytes, hints, Contents::Series)
}

/// A row for each example, with its target last; and notes on how the file was read.
pub fn read_examples(bytes: &[u8], hints: &Hints) -> Result<(Examples, Vec<String>)> {
    let file = read(bytes, hints, Contents::Examples)?;
    let columns: Vec<&[f64]> = file.runs.iter().map(|it| &it.losses[..]).collect();
    Ok((Examples::of_columns(&columns)?, file.notes))
}

fn read(bytes: &[u8], hints: &Hints, contents: Contents) -> Result<Series> {
    let hints = Hints { most_values: Some(Series::MAX_VALUES as u64), ..hints.clone() };
    let matrix::Matrix { numbers, labels: clock, mut names, lines, mut notes } =
        if bytes.starts_with(npy::MAGIC) {
            matrix::Matrix::bare(npy::read(Cow::Borrowed(bytes))?)
        } else {
            matrix::read(bytes, &hints, contents)?
        };
    let shape = numbers.shape();
    require!(shape.len() <= 2, "its array has shape {shape:?}, but series are epochs × runs");
    let width = if shape.len() == 1 { 1 } else { numbers.columns() };
    require!(
        width <= Series::MAX_RUNS,
        "it has {width} columns; the limit is {}\n  If each row is a run, transpose it.",
        Series::MAX_RUNS
    );
    hints.admit(shape.iter().map(|&it| it as u64))?;
    let place = |row: usize| lines.get(row).map_or(format!("row {row}"), |it| format!("line {it}"));
    if let Some(row) = clock.and_then(|it| it.windows(2).position(|it| it[1] <= it[0])) {
        return Err(Error::Invalid(format!(
            "its epochs or steps do not rise at {}\n  Give each run a column of its own, with the rows in order.",
            place(row + 1)
        )));
    }

    let (values, mut runs) = (numbers.rows(0..numbers.row_count()), Vec::new());
    // Such as a row of dashes, for units.
    let first = values.chunks(width).take_while(|row| row.iter().all(|it| it.is_nan())).count();
    notes.extend((first > 0).then(|| format!("the values start at {}", place(first))));
    names.resize(width, String::new());
    for (column, name) in names.into_iter().enumerate() {
        let name = if name.is_empty() { format!("column {column}") } else { name };
        let mut losses: Vec<f64> =
            values.iter().skip(first * width + column).step_by(width).copied().collect();
        losses.truncate(losses.iter().rposition(|it| !it.is_nan()).map_or(0, |last| last + 1));
        if let Some(row) = losses.iter().position(|it| !it.is_finite()) {
            let what = if losses[row].is_nan() { "has no value" } else { "is infinite" };
            return Err(Error::Invalid(format!(
                "`{name}` {what} at {}\n  A column may end early, but needs a finite number in every row until then.",
                place(first + row)
            )));
        }
        if losses.is_empty() {
            notes.push(format!("warning: `{name}` is left out: it has no values"));
        } else {
            runs.push(Losses { name, losses });
        }
    }
    require!(!runs.is_empty(), "it has no column of numbers");
    Ok(Series { runs, notes, ..Series::default() })
}
