//! A table as the losses of several runs, or as a model's examples.

use flatlab_shared::dynamics::{Examples, Losses, Series};
use flatlab_shared::statistics::median;
use flatlab_shared::{Error, Result, require};

use super::hints::Hints;
use super::names::{METHODS, Role, STATISTICS, has_word, is_missing, is_summary, run_and_metric};
use super::table::{Column, MANY_ROWS, Table, titles, unused};
use crate::runs::group_by;
use crate::spelling::{is_among, plain_name};

/// The most bytes in such a file.
pub const MAX_COLUMN_BYTES: u64 = 128 << 20;

fn table(bytes: &[u8], hints: &Hints) -> Result<Table> {
    // With room for the columns beside the losses.
    Table::read(bytes, &Hints { most_values: Some(4 * Series::MAX_VALUES as u64), ..hints.clone() })
}

/// Reads a column of losses for each run, or rows that name their runs. Runs may end early, but
/// have no gaps. Of the [`Series`], only the runs and the notes are set.
pub fn read_series(bytes: &[u8], hints: &Hints) -> Result<Series> {
    let table = table(bytes, hints)?;
    let (columns, mut notes) = (table.columns_for(hints)?, table.notes.clone());
    let first = table.columns().next().map(|it| it.place);
    let index = |it: &Column<'_>| hints.index.filter(|_| first == Some(it.place));
    let has_losses = columns.iter().any(|it| !it.numbers().is_sorted());
    let losses = if hints.values.is_empty() {
        let is_open = |it: &Column<'_>| {
            index(it).map_or_else(|| could_be_losses(&table, *it, has_losses), |it| !it)
        };
        let open: Vec<_> = columns.iter().copied().filter(is_open).collect();
        beside_statistics(&table, &open).map_or_else(|| choose(open), Ok)?
    } else {
        columns.iter().copied().filter(|it| it.is_among(&hints.values)).collect()
    };
    require!(
        !losses.is_empty(),
        "it has no column of numbers that could be losses\n  Name them with --columns."
    );
    losses.iter().try_for_each(|it| it.check_numbers())?;
    let others = columns.iter().copied().filter(|it| !it.is_among(&hints.values));
    let varies = |it: &Column<'_>| (2..table.rows()).contains(&table.sets(None, [*it]).count);
    let split = others.clone().find_map(|it| Some((it, held_out(it)?)));
    notes.extend(
        split.map(|(it, name)| format!("only rows whose {} is `{name}` count", it.title())),
    );
    let names_runs = |it: &Column<'_>| {
        split.is_none_or(|split| split.0.place != it.place)
            && (matches!(it.role, Role::Seed | Role::Id)
                || it.is("fold")
                || it.is_text() && it.role != Role::Clock)
    };
    let keys: Vec<_> = others.clone().filter(names_runs).filter(varies).collect();
    let runs = table.sets(None, keys.iter().copied());
    require!(
        keys.len() < 2
            && keys
                .iter()
                .all(|it| it.role != Role::Method && !mixes_methods(it.words().map(|it| it.1))),
        "its rows differ in {}, but β is of runs that differ only in the example left out\n  \
         Give each method a file of its own, or leave a column out with --ignore.",
        titles(keys)
    );
    require!(
        !hints.values.is_empty() || !mixes_methods(losses.iter().map(|it| it.name)),
        "{} are of several methods, but β is of runs that differ only in the example left out\n  \
         Name one method's with --columns, as in --columns 'sgd*'.",
        titles(losses)
    );
    notes.push(format!("the losses are in {}", titles(losses.iter().copied())));
    notes.extend(keys.first().map(|it| format!("{} names each row's run", it.title())));
    notes.extend(unused(&table, &[&losses[..], &keys].concat()));

    // Lightning gives a row to every figure that it logs.
    let is_logged = |&row: &usize| {
        split.is_none_or(|(it, name)| it.text(row) == name)
            && losses.iter().any(|it| !is_missing(&it.text(row)))
    };
    let rows = group_by((0..table.rows()).filter(is_logged), |&row| runs.of_row[row]);
    let is_unnamed = losses.iter().all(|it| it.name.chars().all(|it| it.is_ascii_digit()));
    let count =
        if hints.transpose == Some(true) { table.rows() } else { rows.len() * losses.len() };
    require!(
        count <= Series::MAX_RUNS,
        "it has {count} runs; the limit is {}\n  If each row is a run, say --transpose yes.",
        Series::MAX_RUNS
    );
    require!(
        hints.transpose.is_some() || !is_unnamed || losses.len() <= table.rows(),
        "it has more columns than rows, so each row may be a run\n  Say which with --transpose yes or --transpose no."
    );
    let mut runs = Vec::new();
    if hints.transpose == Some(true) {
        notes.push("each row is a run".into());
        for (row, line) in table.lines.iter().enumerate() {
            runs.push(run(
                format!("line {line}"),
                losses.iter().map(|it| (it.number(row), *line)),
            )?);
        }
        return Ok(Series { runs, notes, ..Series::default() });
    }
    let positions: Vec<_> = others.filter(|it| it.role == Role::Position).collect();
    for rows in rows {
        let at = |row: usize| positions.iter().map(|it| it.number(row)).collect::<Vec<_>>();
        if let Some(pair) = rows.windows(2).find(|it| {
            !positions.is_empty() && !at(it[0]).iter().zip(at(it[1])).any(|(&a, b)| a < b)
        }) {
            return Err(Error::Invalid(format!(
                "its epochs or steps do not rise at line {}\n  Give each run a column of its own, or name it in a column `run`.",
                table.lines[pair[1]]
            )));
        }
        for column in &losses {
            let own = if column.name.is_empty() {
                format!("column {}", column.place)
            } else {
                column.name.into()
            };
            let name = match keys.first() {
                Some(key) if losses.len() == 1 => format!("{} {}", key.name, key.text(rows[0])),
                Some(key) => format!("{own}, {} {}", key.name, key.text(rows[0])),
                None => own,
            };
            runs.push(run(name, rows.iter().map(|&row| (column.number(row), table.lines[row])))?);
        }
    }
    Ok(Series { runs, notes, ..Series::default() })
}

/// If `column` says which rows are of training, its word for the test split, else for the validation split.
fn held_out(column: Column<'_>) -> Option<&str> {
    let find = |list| column.words().map(|it| it.1).find(|it| is_among(it, list));
    find("train training").and(find("test").or_else(|| find("val valid validation eval dev")))
}

fn mixes_methods<'t>(names: impl Iterator<Item = &'t str>) -> bool {
    let methods = |name| {
        let words = plain_name(name);
        let words = words.split('_').map(|it| it.trim_end_matches(char::is_numeric));
        words.filter(|it| is_among(it, METHODS)).collect::<String>()
    };
    group_by(names.map(methods).filter(|it| !it.is_empty()), String::clone).len() > 1
}

/// The runs among `columns`, if the others are their statistics. Alone, `avg_loss` is a run.
fn beside_statistics<'t>(table: &Table, columns: &[Column<'t>]) -> Option<Vec<Column<'t>>> {
    let (statistics, others): (Vec<_>, Vec<_>) =
        columns.iter().copied().partition(|it| has_word(it.name, STATISTICS));
    let runs = choose(others).ok().filter(|it| it.len() > 1)?;
    let lies_outside = |column: &Column<'_>, row| {
        let value = column.number(row);
        runs.iter().all(|it| it.number(row) < 0.99 * value)
            || runs.iter().all(|it| it.number(row) > 1.01 * value)
    };
    let is_theirs = |it: &Column<'_>| {
        !has_word(it.name, "mean average avg")
            || !(0..table.rows()).any(|row| lies_outside(it, row))
    };
    statistics.iter().all(is_theirs).then_some(runs)
}

/// Of `values` and their lines. A run ends where its numbers do, or overflow.
fn run(name: String, values: impl Iterator<Item = (f64, u64)>) -> Result<Losses> {
    let (mut losses, mut end) = (Vec::new(), None);
    for (value, line) in values {
        match (value.is_finite(), end) {
            (true, None) => losses.push(value),
            (false, _) => end = end.or(Some(line)),
            (true, Some(line)) => {
                return Err(Error::Invalid(format!(
                    "`{name}` has no finite value at line {line}\n  A run may end early, but has no gaps. --ignore leaves a column out."
                )));
            }
        }
    }
    Ok(Losses { name, losses })
}

/// In a table that `has_losses` which fall, a column that only rises is a clock, and one that stands
/// still a setting.
fn could_be_losses(table: &Table, column: Column<'_>, has_losses: bool) -> bool {
    let rows = if column.is_whole() { 3 } else { MANY_ROWS };
    let is_clock =
        table.rows() >= rows && column.numbers().is_sorted_by(|a, b| a < b) || column.counts_up();
    let is_constant = table.rows() >= MANY_ROWS && column.numbers().is_sorted_by(|a, b| a == b);
    let is_full = column.numbers().count() == table.rows();
    let is_run = column.role == Role::Metric
        || has_word(&column.name.replace(char::is_numeric, ""), "run seed without");
    matches!(column.role, Role::Metric | Role::Unknown)
        && !column.is_text()
        && !is_summary(column.name)
        && (is_run
            || !is_full
            || !has_losses && !column.is_whole()
            || !(is_clock || is_constant && has_losses))
}

/// The test losses, else the validation losses, else those that their names say least against.
fn choose(mut columns: Vec<Column<'_>>) -> Result<Vec<Column<'_>>> {
    let metric =
        |it: &Column<'_>| plain_name(run_and_metric(it.name).1).replace(char::is_numeric, "");
    let is_loss = |name: &str| {
        has_word(name, "loss losses nll") || is_among(name, "test val valid validation")
    };
    let rank = |it: &Column<'_>| match (metric(it), is_loss(&metric(it))) {
        (name, is_loss) if has_word(&name, "train training") => 5 - u8::from(is_loss),
        (name, true) if has_word(&name, "test") => 0,
        (name, true) if has_word(&name, "val valid validation eval") => 1,
        (_, true) => 2,
        _ if it.role == Role::Metric => 5,
        _ => 3,
    };
    let best = columns.iter().filter(|it| it.has_numbers()).map(rank).min();
    columns.retain(|it| Some(rank(it)) == best);
    // The runs of one metric differ in a number or a letter.
    let stem = |it: &&Column<'_>| {
        let words = metric(it).split('_').map(String::from).collect::<Vec<_>>().into_iter();
        words.filter(|it| it.len() > 1 && !is_among(it, "run seed without")).collect::<Vec<_>>()
    };
    // Where the names do not vouch for them, their sizes have to.
    let ratio = match (group_by(&columns, stem).len(), best) {
        (1, _) if !columns[0].name.is_empty() => f64::INFINITY,
        (1, _) => 100.0,
        (_, Some(3)) => 1.5,
        _ => 0.0,
    };
    let size = |it: &Column<'_>| median(it.numbers().map(f64::abs).collect());
    let sizes = columns.iter().filter(|it| it.has_numbers()).map(size);
    require!(
        columns.len() < 2
            || ratio == f64::INFINITY
            || sizes.clone().fold(0.0, f64::max) < ratio * sizes.fold(f64::INFINITY, f64::min),
        "{} could be runs, or one run's figures\n  Name the columns of the runs' test losses with --columns.",
        titles(columns)
    );
    Ok(columns)
}

/// A row for each example, with its target last; and notes on how the file was read.
pub fn read_examples(bytes: &[u8], hints: &Hints) -> Result<(Examples, Vec<String>)> {
    let table = table(bytes, hints)?;
    let mut columns = table.columns_for(hints)?;
    let is_named = columns.iter().any(|it| !it.name.is_empty());
    let is_index = |it: &Column<'_>| {
        let is_id = matches!(it.role, Role::Id | Role::Aside)
            || it.name.is_empty() && (is_named || it.counts_up());
        hints.index.unwrap_or(is_id && it.is_whole() && (is_named || table.rows() >= 4))
    };
    columns.drain(..usize::from(columns.first().is_some_and(is_index)));
    columns.retain(|it| !it.is_text());
    let mut values = Vec::new();
    for column in &columns {
        column.check_numbers()?;
        let gap = (0..table.rows()).find(|&row| !column.number(row).is_finite());
        require!(
            gap.is_none(),
            "line {} has no finite number in column {}",
            table.lines[gap.unwrap_or(0)],
            column.title()
        );
        values.push(column.numbers().collect::<Vec<_>>());
    }
    let notes = table.notes.iter().cloned().chain(unused(&table, &columns)).collect();
    Ok((Examples::of_columns(&values.iter().map(Vec::as_slice).collect::<Vec<_>>())?, notes))
}
