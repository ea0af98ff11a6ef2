//! Each example's class, and the ids by which it meets its logits.

use std::collections::BTreeMap;

use flatlab_shared::metrics::UNLABELLED;
use flatlab_shared::{Error, Result, require};

use super::classes::{LOGITS, PROBABILITIES};
use super::hints::Hints;
use super::names::{LABELS, Role, is_void, name_key};
use super::table::{Column, MANY_ROWS, Table};
use crate::spelling::{is_among, plain_name};

/// PyTorch's `ignore_index`.
const IGNORED: f64 = -100.0;

/// A column that tells a table's rows apart.
#[derive(Clone, Debug)]
pub(super) struct Ids {
    name: String,
    /// Whether they only number the rows, as pandas and R do unasked.
    are_bare: bool,
    cells: Vec<String>,
}

impl Ids {
    pub(super) fn of<'t>(table: &Table, columns: impl Iterator<Item = Column<'t>>) -> Vec<Self> {
        let ids = columns.filter(|it| it.is_text() || it.is_whole()).map(|it| Self {
            name: if it.role == Role::Aside && it.is_whole() {
                String::new()
            } else {
                plain_name(it.name)
            },
            are_bare: it.counts_up() && (it.name.is_empty() || it.role == Role::Aside),
            cells: (0..table.rows()).map(|row| it.text(row).into()).collect(),
        });
        ids.take(4).collect()
    }
}

/// Whether `column` names a table's examples: as text, by its own name, or as a first column of
/// whole numbers that never repeat.
pub(super) fn is_id(table: &Table, column: Column<'_>, hints: &Hints) -> bool {
    let is_first = table.columns().next().is_some_and(|it| it.place == column.place);
    let is_unique = || table.sets(None, [column]).count == table.rows();
    let has_floats =
        || table.columns().filter(|it| it.has_numbers() && !it.is_whole()).nth(1).is_some();
    let is_nameless = || column.name.is_empty() && table.columns().any(|it| !it.name.is_empty());
    let is_index =
        || is_nameless() || has_floats() && (column.counts_up() || table.rows() >= MANY_ROWS);
    match hints.index.filter(|_| is_first) {
        Some(answer) => answer,
        None if column.is_text() => is_unique() || column.role == Role::Id,
        None if !column.is_whole() => false,
        None => {
            column.role == Role::Id
                || is_first && is_unique() && (column.role == Role::Aside || is_index())
        }
    }
}

/// The one that is asked for, else the first with such a name.
pub(super) fn column<'t>(columns: &[Column<'t>], hints: &Hints) -> Option<Column<'t>> {
    let is_meant = |it: &&Column<'_>| match &hints.label {
        Some(name) => it.is(name),
        None => is_among(&plain_name(it.name), LABELS) && (it.is_whole() || it.is_text()),
    };
    columns.iter().filter(is_meant).min_by_key(|it| it.is_text()).copied()
}

/// The numbers in `column`, in which a name of one of the `classes` stands for its place.
pub(super) fn numbers(table: &Table, column: Column<'_>, classes: &[String]) -> Result<Vec<f64>> {
    let truths =
        [("false".into(), 0), ("true".into(), 1)].into_iter().filter(|_| classes.len() <= 2);
    // `prob_cat` is the column of `cat`.
    let bare = classes.iter().zip(0..).filter_map(|(name, place)| {
        let (kind, class) = name.split_once(['_', ' ', '.'])?;
        (is_among(kind, LOGITS) || is_among(kind, PROBABILITIES)).then(|| (name_key(class), place))
    });
    let places: BTreeMap<String, usize> =
        truths.chain(bare).chain(classes.iter().map(|it| name_key(it)).zip(0..)).collect();
    let number = |row: usize| match column.number(row) {
        number if !number.is_nan() => Ok(number),
        _ if is_void(&column.text(row)) => Ok(IGNORED),
        _ => places.get(&name_key(&column.text(row))).map(|&it| it as f64).ok_or_else(|| {
            let (line, cell) = (table.lines[row], column.text(row));
            Error::Invalid(format!(
                "line {line} has the label `{cell:.40}`, and no column of logits has that name"
            ))
        }),
    };
    (0..table.rows()).map(number).collect()
}

/// A table's labels, in the order of the `rows` of logits that have these `ids` and `classes`.
pub(super) fn read(
    table: &Table,
    rows: usize,
    ids: &[Ids],
    classes: &[String],
    hints: &Hints,
) -> Result<(Vec<f64>, String)> {
    let mut columns: Vec<_> = table.columns().collect();
    let by_position = "the labels meet the logits by position".to_owned();
    if table.rows() == 1 && columns.len() == rows {
        return Ok((columns.iter().map(|it| it.number(0)).collect(), by_position));
    }
    let is_pair = columns.len() == 2 && table.sets(None, [columns[0]]).count == table.rows();
    let last = columns
        .last()
        .copied()
        .filter(|_| hints.label.is_none() && (columns.len() == 1 || is_pair));
    let Some(labels) = column(&columns, hints).or(last) else {
        return Err(Error::Invalid(
            "it has several columns\n  Name that of the labels with --label-column.".into(),
        ));
    };
    let mut values = numbers(table, labels, classes)?;
    columns
        .retain(|&it| it.place != labels.place && (is_pair || is_id(table, it, &Hints::default())));
    let own = Ids::of(table, columns.into_iter());
    let pairs = ids.iter().flat_map(|ids| own.iter().map(move |own| (ids, own)));
    let best = pairs.min_by_key(|(a, b)| {
        (a.are_bare || b.are_bare, a.name != b.name, !b.cells.contains(&a.cells[0]))
    });
    let Some((ids, own)) = best.filter(|_| hints.by_id != Some(false)) else {
        require!(
            hints.by_id != Some(true),
            "--by-id needs a column of ids both here and beside the logits"
        );
        // pandas heads a column without a name `0`.
        values.drain(..usize::from(values.len() == rows + 1 && values[0] == 0.0));
        return Ok((values, by_position));
    };
    let joined = join(ids, own, &values);
    if hints.by_id.is_none() && (ids.are_bare || own.are_bare) {
        require!(
            !joined.is_ok_and(|it| it != values),
            "one file numbers its rows in order and the other does not, so they could meet by number or by position\n  \
             Say which with --by-id yes or --by-id no."
        );
        return Ok((values, by_position));
    }
    Ok((joined?, "the labels meet the logits by id".into()))
}

fn join(ids: &Ids, own: &Ids, labels: &[f64]) -> Result<Vec<f64>> {
    const ADVICE: &str = "To pair the rows by position, say --by-id no.";
    let mut by_id = BTreeMap::new();
    for (id, &label) in own.cells.iter().zip(labels) {
        require!(
            *by_id.entry(id).or_insert(label) == label,
            "the id `{id:.80}` has two labels\n  {ADVICE}"
        );
    }
    let lacking = |id| Error::Invalid(format!("it has no label for the id `{id:.80}`\n  {ADVICE}"));
    ids.cells.iter().map(|id| by_id.get(id).copied().ok_or_else(|| lacking(id))).collect()
}

/// Refuses labels that do not fit so many `rows` and `classes`.
pub(super) fn to_classes(
    labels: &[f64],
    rows: usize,
    classes: usize,
    notes: &mut Vec<String>,
) -> Result<Vec<u32>> {
    require!(labels.len() == rows, "there are {} labels for {rows} rows of logits", labels.len());
    let unscored = labels.iter().filter(|&&it| it == IGNORED).count();
    require!(unscored < rows, "every label is -100 or missing, so no row can be scored");
    notes.extend(
        (unscored > 0)
            .then(|| format!("{unscored} rows are not scored, as their label is -100 or missing")),
    );
    let to_class = |(row, &label): (usize, &f64)| {
        let from_one = label == classes as f64 && !labels.contains(&0.0);
        require!(
            label == IGNORED || label.fract() == 0.0 && (0.0..classes as f64).contains(&label),
            "row {row} has label {label}, but the logits have {classes} classes, numbered 0 to {}{}",
            classes - 1,
            if from_one { "\n  These seem to count from 1, as R's do: subtract 1." } else { "" }
        );
        Ok(if label == IGNORED { UNLABELLED } else { label as u32 })
    };
    labels.iter().enumerate().map(to_class).collect()
}
