//! A table as rows of runs: one for each run or, in a log, for each of its epochs or steps.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::statistics::MAX_VALUE;
use flatlab_shared::{Error, Result, require};

use super::hints::Hints;
use super::log::Log;
use super::names::{
    Role, has_word, is_missing, is_void, method_and_seed, name_key, run_and_metric, status_named,
};
use super::roles::{Roles, Shape};
use super::table::{Column, Table};
use crate::runs::{MAX_NAME, Run, Seed, Status, group_by};

/// The most bytes in a table of results.
pub const MAX_TABLE_BYTES: u64 = 16 << 20;
const MAX_ROWS: usize = 100_000;
const MAX_COLUMNS: usize = 1000;
const MAX_ENTRIES: usize = 2_000_000;

/// What one file says of some runs.
#[derive(Clone, Debug, Default)]
pub struct RunTable {
    /// In the file's order.
    pub rows: Vec<Row>,
    /// The metrics' names, as they were typed.
    pub metrics: Vec<String>,
    /// In a log, the column that says how far a run had got.
    pub unit: String,
    /// What was inferred.
    pub inferred: Vec<String>,
    /// The columns that the hints name, and the file lacks.
    pub lacks: Vec<String>,
}

/// What one line says of one run.
#[derive(Clone, Debug)]
pub struct Row {
    /// The run, without its figures. A setting that it lacks is empty.
    pub run: Run,
    /// Tells the run from the file's others, if it has neither seed nor label.
    pub serial: Option<usize>,
    /// In a log, the epoch and the step, or only the step.
    pub at: Option<[f64; 2]>,
    /// Its line in the file.
    pub line: u64,
    /// Each figure that it has, after its place among the metrics. It need not be finite.
    pub values: Vec<(usize, f64)>,
}

/// Reads a table of results. Where it names no method or metric, the file's `names` for its run
/// and for that run's metric stand in.
pub fn read_runs(bytes: &[u8], names: [&str; 2], hints: &Hints) -> Result<RunTable> {
    let table = Table::read(bytes, hints)?;
    require!(table.rows() <= MAX_ROWS, "it has more than the limit of {MAX_ROWS} rows");
    let width = table.columns().count();
    require!(width <= MAX_COLUMNS, "it has {width} columns; the limit is {MAX_COLUMNS}");
    require!(
        table.columns().any(|it| !it.name.is_empty()),
        "it has no header that names its columns"
    );
    require!(
        !table.columns().any(|it| it.is("holm_p")),
        "it holds statistics, not runs\n  A study keeps its runs in runs.csv."
    );
    let mut roles = Roles::of(&table, hints)?;
    let mut seen = BTreeSet::new();
    for column in [Role::Method, Role::Seed, Role::Setting, Role::Metric]
        .into_iter()
        .flat_map(|it| roles.all(it))
    {
        let name =
            name(column.name).map_err(|cause| Error::Invalid(format!("its header {cause}")))?;
        require!(seen.insert(name_key(&name)), "it has two columns called `{name}`");
    }
    roles.all(Role::Metric).try_for_each(|it| check_metric(&table, it))?;
    let log = Log::of(&table, &roles);
    // A name that all of a method's runs share is no id.
    let methods = table.sets(None, roles.one(Role::Method));
    let is_id = |it| {
        methods.count == table.rows() || table.sets(Some(&methods), [it]).count > methods.count
    };
    roles.recast(Role::Aside, |it| {
        it.role == Role::Id && !log.as_ref().map_or_else(|| is_id(it), |log| log.has_id)
    });
    roles.recast(Role::Aside, |it| it.role == Role::Position && log.is_none());
    let compares_times = log.is_none() && roles.shape == Shape::Long && hints.values.is_empty();
    roles.recast(Role::Metric, |it| compares_times && is_timing(it));

    let mut found = RunTable { inferred: roles.in_words(), ..RunTable::default() };
    let is_lacking = |name: &&String| !table.columns().any(|it| it.is(name));
    found.lacks = hints.columns().filter(is_lacking).cloned().collect();
    found.unit = log.as_ref().map(|it| it.unit.into()).unwrap_or_default();
    // Columns that were each sorted have lost their pairs.
    let is_sorted =
        |it: Column<'_>| it.numbers().is_sorted() || it.numbers().is_sorted_by(|a, b| a >= b);
    let pairs_by_row = roles.shape == Shape::Wide
        && log.is_none()
        && roles.one(Role::Seed).is_none()
        && (table.rows() < 4 || !roles.all(Role::Metric).all(is_sorted));
    found.inferred.extend(pairs_by_row.then(|| "the runs in one row are a pair".into()));
    found.inferred.extend(table.notes.iter().cloned());

    let first_rows = |it| (it, log.as_ref().and_then(|log| log.first_rows(&table, it)));
    let settings: Vec<_> = roles.all(Role::Setting).map(first_rows).collect();
    let owners = owners(&roles, names, &mut found.metrics);
    require!(
        table.rows() * owners.len() * (1 + settings.len()) <= MAX_ENTRIES,
        "its rows of runs, times one more than their settings, are past the limit of {MAX_ENTRIES}\n  Leave some columns out with --ignore."
    );
    for (row, &line) in table.lines.iter().enumerate() {
        let mut common = run_in(row, &roles, &settings)
            .map_err(|cause| Error::Invalid(format!("line {line} {cause}")))?;
        if pairs_by_row {
            common.seed =
                Some(Seed::Text(common.label.take().unwrap_or(format!("row {}", row + 1))));
        }
        for (owner, columns) in &owners {
            let (mut run, mut values) = (common.clone(), Vec::new());
            for &(metric, column) in columns {
                match column.number(row) {
                    gap if gap.is_nan() && is_missing(&column.text(row)) => {
                        run.status =
                            run.status.max(status_named(&column.text(row)).unwrap_or_default());
                    }
                    value => values.push((metric, value)),
                }
            }
            if let Some(name) =
                owner.map(String::from).or(roles.names_runs.then(|| run.method.clone()))
            {
                let (method, seed) = method_and_seed(&name);
                if roles.shape != Shape::Seeds {
                    run.method = if method.is_empty() { names[0] } else { method }.into();
                }
                run.seed = seed.map(Seed::Number).or(run.seed);
                run.label = run.label.or((method != name && seed.is_none()).then(|| name.clone()));
            }
            if values.is_empty()
                && (run.method.is_empty() || owners.len() > 1 && run.status == Status::Finished)
            {
                continue;
            }
            require!(
                !run.method.is_empty(),
                "line {line} has no `method`\n  Fill that column in every row, and unmerge any merged cells."
            );
            let serial = log.as_ref().map_or(row, |it| it.runs.of_row[row]);
            let serial = (run.seed.is_none() && run.label.is_none()).then_some(serial);
            let lacks_seed = roles.one(Role::Seed).is_some_and(|it| it.text(row).is_empty());
            let has_others = || {
                found
                    .rows
                    .last()
                    .is_some_and(|it| it.run.method == run.method && it.run.seed.is_some())
            };
            require!(
                !(lacks_seed && serial.is_some() && !values.is_empty() && has_others()),
                "line {line} has no seed, though its method's other rows do\n  If it sums them up, delete it; if the seed is unknown, write NA."
            );
            found.rows.push(Row {
                run,
                serial,
                at: log.as_ref().map(|it| it.at[row]),
                line,
                values,
            });
        }
    }
    require!(!found.rows.is_empty(), "it has a header, but no runs below it");
    Ok(found)
}

/// A run's name, unless the rows have it, and its columns, each after its place among the metrics.
type Owner<'t> = (Option<&'t str>, Vec<(usize, Column<'t>)>);

fn owners<'t>(
    roles: &Roles<'t>,
    [run, value]: [&'t str; 2],
    metrics: &mut Vec<String>,
) -> Vec<Owner<'t>> {
    let parts = |it: Column<'t>| match (roles.shape, run_and_metric(it.name)) {
        (Shape::Long, _) => (None, it.name),
        (Shape::OneMethod, _) => (Some(run), if it.is("value") { value } else { it.name }),
        (_, ("", run)) => (Some(run), "value"),
        (_, (run, metric)) => (Some(run), metric),
    };
    let mut placed = |column| {
        let metric = name(parts(column).1).unwrap_or_default();
        let place = metrics.iter().position(|it| *it == metric).unwrap_or(metrics.len());
        metrics.extend((place == metrics.len()).then_some(metric));
        (place, column)
    };
    let owners = group_by(roles.all(Role::Metric), |&it| parts(it).0).into_iter();
    owners.map(|it| (parts(it[0]).0, it.into_iter().map(&mut placed).collect())).collect()
}

/// Each of `settings` may come with the rows to take it from.
fn run_in(
    row: usize,
    roles: &Roles<'_>,
    settings: &[(Column<'_>, Option<Vec<usize>>)],
) -> Result<Run> {
    let cell = |role| roles.one(role).map_or(Ok(String::new()), |it| name(&it.text(row)));
    let (seed, status) = (cell(Role::Seed)?, cell(Role::Status)?);
    let is_fold = roles.one(Role::Seed).is_some_and(|it| it.is("fold")) && !is_void(&seed);
    let seed = if is_fold { format!("{}{seed}", Seed::FOLD) } else { seed };
    let names = Status::ALL.map(Status::name).join(", ");
    let known = status_named(&status).or(status.is_empty().then_some(Status::Finished));
    require!(known.is_some(), "has the status `{status}`; choose from {names}, or use --ignore");
    let mut run = Run {
        method: cell(Role::Method)?,
        seed: (!is_void(&seed))
            .then(|| seed.parse().map_or(Seed::Text(seed.to_lowercase()), Seed::Number)),
        label: Some(cell(Role::Id)?).filter(|it| !it.is_empty()),
        status: known.unwrap_or_default(),
        ..Run::default()
    };
    for (column, rows) in settings {
        let value = name(&column.text(rows.as_ref().map_or(row, |it| it[row])))?;
        let is_blank = is_void(&value);
        run.settings.insert(column.name.into(), if is_blank { String::new() } else { value });
    }
    Ok(run)
}

/// Without the apostrophe that keeps a spreadsheet from taking text for a formula.
fn name(cell: &str) -> Result<String> {
    require!(cell.len() <= MAX_NAME, "has a name past the limit of {MAX_NAME} bytes");
    require!(
        !cell.contains(char::REPLACEMENT_CHARACTER),
        "has `{cell}`, which is not in UTF-8\n  Save the table as CSV UTF-8."
    );
    Ok(cell
        .strip_prefix('\'')
        .filter(|it| it.starts_with(['=', '+', '-', '@']))
        .unwrap_or(cell)
        .into())
}

/// Whether it is a time that the user took, as `train_time` is, and no date or tracker's own clock.
fn is_timing(column: Column<'_>) -> bool {
    column.role == Role::Clock
        && !has_word(column.name, "runtime duration date timestamp start end created updated")
        && column.has_numbers()
        && column.words().next().is_none()
        && column.numbers().all(|it| it.abs() < 1e9)
}

fn check_metric(table: &Table, column: Column<'_>) -> Result<()> {
    column.check_numbers()?;
    let mut kinds = BTreeMap::new();
    for row in (0..table.rows()).filter(|&row| column.number(row).is_finite()) {
        let (line, value) = (table.lines[row], column.number(row));
        require!(value.abs() <= MAX_VALUE, "line {line} has {value:e}; the limit is {MAX_VALUE:e}");
        kinds.entry(column.is_percentage(row)).or_insert(line);
    }
    let (title, lines): (_, Vec<_>) = (column.title(), kinds.into_values().collect());
    require!(
        lines.len() < 2,
        "column {title} mixes percentages and plain numbers, in lines {lines:?}"
    );
    Ok(())
}
