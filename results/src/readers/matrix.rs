//! The block of numbers in a text file, without the titles, names and row numbers around it.
//!
//! Whatever is left out is named in a note. What could be read two ways is refused.

use flatlab_shared::numbers::Numbers;
use flatlab_shared::{Error, Result, require};

use super::delimited::{Delimited, Record, is_missing};
use super::hints::Hints;
use super::structure::{Contents, Role, Structure, counts_up, is_word};

pub(super) struct Matrix<'a> {
    /// A missing value is NaN.
    pub(super) numbers: Numbers<'a>,
    /// Each row's class or, in a file of series, its epoch.
    pub(super) labels: Option<Vec<f64>>,
    /// Those of the columns of `numbers`. A name may be empty.
    pub(super) names: Vec<String>,
    /// The line of each row.
    pub(super) lines: Vec<u64>,
    pub(super) notes: Vec<String>,
}

impl<'a> Matrix<'a> {
    /// For an array that came from no text.
    pub(super) fn bare(numbers: Numbers<'a>) -> Self {
        Self { numbers, labels: None, names: Vec::new(), lines: Vec::new(), notes: Vec::new() }
    }
}

pub(super) fn read(bytes: &[u8], hints: &Hints, contents: Contents) -> Result<Matrix<'static>> {
    let source = Delimited::read(bytes)?;
    let sample = source.sample();
    let structure = Structure::of(&source, &sample, hints)?;
    let (columns, mut notes) = structure.columns(&source, hints, contents)?;
    let (mut values, mut labels, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    let mut footnote = None;
    let mut records =
        source.records().skip(structure.start).filter(|record| !record.is_comment()).peekable();
    // Among named rows, `average` is a name like any other unless it stands only at the end.
    let mut names_a_row = false;
    while let Some(record) = records.next() {
        let line = record.line;
        if structure.header.is_some_and(|header| header.cells().eq(record.cells())) {
            continue;
        }
        if record.is_summary() {
            let is_closing = records.peek().is_none_or(|it| it.is_summary() || it.len() == 1);
            names_a_row |= structure.is_text[0] && !is_closing;
            if !names_a_row {
                notes.push(format!("line {line} sums up the others, and is left out"));
                continue;
            }
        }
        if record.len() == 1 && columns.len() > 1 && is_word(&source, record.cell(0)) {
            footnote.get_or_insert(line);
            continue;
        }
        require!(footnote.is_none(), "line {} has text among the rows", footnote.unwrap_or(0));
        require!(
            record.len() <= columns.len(),
            "line {line} has {} cells, but the other rows have {}",
            record.len(),
            columns.len()
        );
        for (place, &column) in columns.iter().enumerate() {
            let cell = record.cell(place);
            let number = || {
                source.number(cell).or(is_missing(cell).then_some(f64::NAN)).ok_or_else(|| {
                    let cell: String = cell.chars().take(40).collect();
                    Error::Invalid(format!("line {line} has `{cell}` where a number should be"))
                })
            };
            match column {
                Role::Value => values.push(number()?),
                Role::Label => labels.push(number()?),
                Role::Blank => require!(cell.is_empty(), "line {line} has one cell too many"),
                Role::Aside => {}
            }
        }
        lines.push(line);
    }
    notes.extend(footnote.map(|line| format!("the text from line {line} on is left out")));
    require!(!lines.is_empty(), "it has no rows of numbers");
    // A file of labels may have no other column.
    let has_only_labels = values.is_empty() && contents == Contents::Classes;
    let (values, labels) = if has_only_labels { (labels, Vec::new()) } else { (values, labels) };
    require!(!values.is_empty(), "it has no column of numbers, other than row numbers");
    let numbers = Numbers::decoded(values.len() / lines.len(), values);
    let named = structure.names().into_iter().zip(columns).filter(|it| it.1 == Role::Value);
    let names = named.map(|it| it.0.into()).collect();
    Ok(Matrix { numbers, labels: (!labels.is_empty()).then_some(labels), names, lines, notes })
}

/// A lone column of whole numbers with decimal commas, such as `2,0`, which reads as two.
pub(super) fn read_comma_wholes(bytes: &[u8]) -> Option<Vec<f64>> {
    let source = Delimited::read(bytes).ok()?;
    let rows = source.records().skip_while(|it| it.len() == 1 && is_word(&source, it.cell(0)));
    let whole = |row: Record| {
        let has_zeros = row.len() == 2 && row.cell(1).bytes().all(|it| it == b'0');
        row.cell(0).parse::<u32>().ok().filter(|_| has_zeros).map(f64::from)
    };
    let values: Vec<f64> = rows.map(whole).collect::<Option<_>>()?;
    (values.len() > 1 && !counts_up(values.iter().copied().map(Some))).then_some(values)
}
