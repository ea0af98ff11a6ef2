//! A table of results as people save it: a `method` column, and a row for each run.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::statistics::MAX_VALUE;
use flatlab_shared::{Error, Result, require};

use super::delimited::{Delimited, Record, is_missing};
use super::names::plain_name;
use super::run_rows::only_runs;
use crate::runs::{GAP, MAX_NAME, Results, Run, Seed, Status, is_accuracy, name_key};

/// The most bytes in a table of results.
pub const MAX_TABLE_BYTES: u64 = 16 << 20;
const MAX_ROWS: usize = 100_000;
const MAX_COLUMNS: usize = 1000;
/// Columns that say something of a run, but neither measure it nor set it apart.
const REMARKS: &[&str] = &[
    "",
    "unnamed_0",
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    "problem",
    "date",
];
/// Numbers that are more likely settings than results.
const SETTINGS: &[&str] =
    &["lr", "lambda", "rho", "noise", "trials", "epochs", "batch_size", "width", "weight_decay"];
/// Names that tables show in lower case, however they were typed.
const FAMILIES: &[&str] = &["sgd", "fsfp", "sam", "asam", "logit_noise", "smoothing"];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Method,
    Seed,
    Label,
    Status,
    Remark,
    Metric,
    Group,
}

fn method_column(record: &Record) -> Option<usize> {
    record.cells().position(|cell| plain_name(cell) == "method").filter(|_| record.len() > 1)
}

/// Whether `bytes` are text with a heading, near its start, that no file of logits has: `method`,
/// `seed` or an accuracy. A table that [`read_table`] would refuse counts too, so that its fault is told.
pub fn is_table(bytes: &[u8]) -> bool {
    let opening = encoding_rs::UTF_8.decode(&bytes[..bytes.len().min(1 << 16)]).0;
    let is_header = |line: &str| {
        let marks = [',', ';', '\t', '|'];
        let cells = line.split(if line.contains(marks) { &marks[..] } else { &[' '] });
        let names: Vec<String> =
            cells.filter(|it| !it.contains([':', '='])).map(plain_name).collect();
        let is_title = names.iter().any(|it| it.starts_with(|it: char| it.is_ascii_digit()));
        let is_telling = |name: &String| name == "seed" || is_accuracy(name);
        names.len() > 1 && names.iter().any(|it| it == "method" || (!is_title && is_telling(it)))
    };
    !opening.contains('\0') && opening.split(['\n', '\r']).any(is_header)
}

/// Reads a table of results from CSV, TSV or whitespace-separated text.
pub fn read_table(bytes: &[u8]) -> Result<Results> {
    let source = Delimited::read_with_header(bytes, |record| method_column(record).is_some())?;
    let has_number = |record: &Record| record.cells().any(|cell| source.number(cell).is_some());
    let mut records: Vec<Record> = source.records().take(MAX_ROWS + 2).collect();
    require!(records.len() <= MAX_ROWS + 1, "it has more than the limit of {MAX_ROWS} rows");
    // A title may hold the word too, so the header is the last such line before the figures.
    let is_header = |record: &Record| method_column(record).is_some();
    let opening = records.iter().enumerate().skip_while(|it| !is_header(it.1));
    let opening = opening.take_while(|it| is_header(it.1) || !has_number(it.1));
    let Some((place, _)) = opening.filter(|it| is_header(it.1)).last() else {
        return Err(Error::Invalid(
            "it has no header with a `method` column beside others\n  \
             A table needs one, numeric columns, and a row for each run; a `seed` column pairs runs."
                .into(),
        ));
    };
    let mut rows = records.split_off(place + 1);
    let mut names: Vec<String> = records[place].cells().map(column_name).collect();
    require!(
        names.len() <= MAX_COLUMNS,
        "it has {} columns; the limit is {MAX_COLUMNS}",
        names.len()
    );
    require!(
        names.iter().all(|it| it.len() <= MAX_NAME),
        "a column's name is past the limit of {MAX_NAME} bytes"
    );
    require!(
        !names.contains(&"holm_p".into()),
        "it holds statistics, not runs\n  A study keeps its runs in runs.csv."
    );
    rows.retain(|row| !row.cells().map(column_name).eq(names.iter().cloned()));
    // R's write.table gives its column of row numbers no heading.
    let is_numbered = |(index, row): (usize, &Record)| row.cell(0).parse() == Ok(index + 1);
    if rows.iter().any(|row| row.len() == names.len() + 1)
        && !["run", "seed"].contains(&names[0].as_str())
        && rows.iter().enumerate().all(is_numbered)
    {
        names.insert(0, String::new());
    }
    let mut results = Results::default();
    let rows = only_runs(rows, &names, &source, &mut results.notes)?;
    let role = |(column, name): (usize, &String)| role(name, column, &rows, &source);
    let roles: Vec<Role> = names.iter().enumerate().map(role).collect::<Result<_>>()?;
    let mut seen = BTreeSet::new();
    for (name, &role) in names.iter().zip(&roles) {
        require!(role == Role::Remark || seen.insert(name), "it has two columns called `{name}`");
        results.metrics.extend((role == Role::Metric).then(|| name.clone()));
    }
    require!(!results.metrics.is_empty(), "it has no column of numbers to compare");

    let mut reader = Reader { source: &source, spellings: BTreeMap::new(), not_finite: Vec::new() };
    let columns: Vec<(&String, Role)> = names.iter().zip(roles).collect();
    results.runs = rows.iter().map(|row| reader.run(row, &columns)).collect::<Result<_>>()?;
    if let Some(first) = reader.not_finite.first() {
        let count = reader.not_finite.len();
        results.notes.push(format!(
            "Cells that are not finite count as missing: {count}, the first on line {first}."
        ));
    }
    for name in results.metrics.iter().filter(|it| SETTINGS.contains(&it.as_str())) {
        results.notes.push(format!("`{name}` is read as a metric, and the means span its values. To group by it, write them as text, such as `{name}=1`."));
    }
    results.notes.extend(likely_slip(&results.runs));
    derive_gap(&mut results);
    Ok(results)
}

/// Two names that differ only in their marks may be one, mistyped, which would split its runs.
fn likely_slip(runs: &[Run]) -> Option<String> {
    let mut firsts = BTreeMap::new();
    let mut names = runs.iter().flat_map(|run| run.group.values().chain([&run.method]));
    names.find_map(|name| {
        let first = *firsts.entry(plain_name(name)).or_insert(name);
        (first != name).then(|| format!("`{first}` and `{name}` are read as different names."))
    })
}

fn column_name(cell: &str) -> String {
    let name = plain_name(cell);
    if ["generalisation_gap", "generalization_gap"].contains(&name.as_str()) {
        GAP.into()
    } else {
        name
    }
}

fn status_named(cell: &str) -> Option<Status> {
    let is_done = ["", "ok", "done", "complete", "completed", "success"]
        .iter()
        .any(|it| it.eq_ignore_ascii_case(cell));
    let named = Status::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(cell));
    named.or(is_done.then_some(Status::Finished))
}

/// Whether a cell in a column of numbers says that there is none.
fn is_gap(cell: &str) -> bool {
    is_missing(cell) || status_named(cell).is_some_and(|it| it != Status::Finished)
}

fn role(name: &str, column: usize, rows: &[Record], source: &Delimited<'_>) -> Result<Role> {
    match name {
        "method" => return Ok(Role::Method),
        "seed" => return Ok(Role::Seed),
        "run" => return Ok(Role::Label),
        "status" => return Ok(Role::Status),
        _ if REMARKS.contains(&name) => return Ok(Role::Remark),
        _ => {}
    }
    let cells = rows.iter().map(|row| (row.line, row.cell(column))).filter(|it| !is_gap(it.1));
    let (numbers, words): (Vec<_>, Vec<_>) = cells.partition(|it| source.number(it.1).is_some());
    let is_spread = |cell: &str| ["±", "+/-"].iter().any(|it| cell.contains(it));
    let has_unit = |cell: &str| {
        let number = cell.trim_end_matches(|it: char| it.is_alphabetic() || it == ' ');
        number.contains(['.', ',']) && source.number(number).is_some()
    };
    match (numbers.first(), words.first()) {
        (None, None) => Ok(Role::Remark),
        (_, Some((line, word))) if is_spread(word) => Err(Error::Invalid(format!(
            "line {line} has `{word}` under `{name}`, which sums up several runs\n  Give a row for each run."
        ))),
        (None, Some((line, word))) if words.iter().all(|it| has_unit(it.1)) => {
            Err(Error::Invalid(format!(
                "line {line} has `{word}` under `{name}`\n  Put the unit in the column's name, and only numbers below it."
            )))
        }
        (None, _) => Ok(Role::Group),
        (Some((other, number)), Some((line, word))) => Err(Error::Invalid(format!(
            "column `{name}` mixes numbers and text: line {other} has `{number}`, and line {line} has `{word}`"
        ))),
        (Some((line, first)), None) => {
            let is_finite = |cell: &str| source.number(cell).is_some_and(f64::is_finite);
            let odd = numbers
                .iter()
                .find(|it| it.1.ends_with('%') != first.ends_with('%') && is_finite(it.1));
            match odd.filter(|_| is_finite(first)) {
                Some((other, cell)) => Err(Error::Invalid(format!(
                    "column `{name}` mixes percentages and plain numbers: line {line} has `{first}`, and line {other} has `{cell}`"
                ))),
                None => Ok(Role::Metric),
            }
        }
    }
}

struct Reader<'a> {
    source: &'a Delimited<'a>,
    /// The first spelling of each name, by its [`name_key`].
    spellings: BTreeMap<String, String>,
    not_finite: Vec<u64>,
}

impl Reader<'_> {
    fn run(&mut self, row: &Record, columns: &[(&String, Role)]) -> Result<Run> {
        let (mut run, line) = (Run::default(), row.line);
        for (column, &(name, role)) in columns.iter().enumerate() {
            let cell = row.cell(column);
            require!(
                !cell.is_empty() || ![Role::Method, Role::Group].contains(&role),
                "line {line} has no `{name}`\n  Fill that column in every row, and unmerge any merged cells."
            );
            if [Role::Method, Role::Group, Role::Seed, Role::Label].contains(&role) {
                require!(
                    cell.len() <= MAX_NAME,
                    "line {line}'s `{name}` is past the limit of {MAX_NAME} bytes"
                );
                require!(
                    !cell.contains(char::REPLACEMENT_CHARACTER),
                    "line {line}'s `{name}` is not in UTF-8\n  Save the table as CSV UTF-8."
                );
            }
            match role {
                Role::Method => run.method = self.name(cell),
                Role::Group => drop(run.group.insert(name.clone(), self.name(cell))),
                Role::Seed if !is_missing(cell) => run.seed = Some(self.seed(cell)),
                Role::Label if !cell.is_empty() => run.label = Some(text(cell).into()),
                Role::Status => {
                    let names = Status::ALL.map(Status::name).join(", ");
                    let unknown = || {
                        Error::Invalid(format!(
                            "line {line} has the status `{cell}`; choose from {names}"
                        ))
                    };
                    run.status = run.status.max(status_named(cell).ok_or_else(unknown)?);
                }
                Role::Metric => match self.source.number(cell) {
                    Some(value) if value.is_finite() => {
                        require!(
                            value.abs() <= MAX_VALUE,
                            "line {line} has `{cell}`; the limit is {MAX_VALUE:e}"
                        );
                        run.metrics.insert(name.clone(), value);
                    }
                    Some(_) => self.not_finite.push(line),
                    None => run.status = run.status.max(status_named(cell).unwrap_or_default()),
                },
                _ => {}
            }
        }
        run.family = run.method.clone();
        Ok(run)
    }

    fn name(&mut self, cell: &str) -> String {
        let (text, plain) = (text(cell), plain_name(cell));
        if FAMILIES.contains(&plain.as_str()) || plain.starts_with("fsfp_") {
            return text.to_lowercase();
        }
        self.spellings.entry(name_key(text)).or_insert_with(|| text.into()).clone()
    }

    /// pandas writes whole numbers as `1.0` once their column has a gap.
    fn seed(&self, cell: &str) -> Seed {
        let whole =
            self.source.number(cell).filter(|it| it.fract() == 0.0 && (0.0..1e15).contains(it));
        let number = cell.parse().ok().or(whole.map(|it| it as u64));
        number.map_or_else(|| Seed::Text(text(cell).to_lowercase()), Seed::Number)
    }
}

/// Without the apostrophe that keeps a spreadsheet from taking text for a formula.
fn text(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|it| it.starts_with(['=', '+', '-', '@'])).unwrap_or(cell)
}

fn derive_gap(results: &mut Results) {
    let has = |name: &str| results.metrics.iter().any(|it| it == name);
    if has(GAP) || !has("train_accuracy") || !has("test_accuracy") {
        return;
    }
    results.metrics.push(GAP.into());
    for Run { metrics, .. } in &mut results.runs {
        if let Some((train, test)) = metrics.get("train_accuracy").zip(metrics.get("test_accuracy"))
        {
            metrics.insert(GAP.into(), train - test);
        }
    }
}
