//! Which lines of a table are runs, and which are its totals, comments and footnotes.

use std::collections::BTreeSet;

use flatlab_shared::{Result, require};

use super::delimited::{Delimited, Record};

struct Table<'a> {
    source: &'a Delimited<'a>,
    method: usize,
    /// The column of seeds or, without one, of run numbers.
    counter: Option<usize>,
    /// In lower case, the methods of the rows that have a number.
    methods: BTreeSet<String>,
    first_cells: BTreeSet<String>,
}

impl Table<'_> {
    fn has_number(&self, row: &Record) -> bool {
        row.cells().any(|cell| self.source.number(cell).is_some())
    }

    fn is_numbered(&self, row: &Record) -> bool {
        self.counter
            .is_some_and(|it| self.source.number(row.cell(it).trim_start_matches('#')).is_some())
    }

    fn is_known(&self, method: &str) -> bool {
        self.methods.contains(&method.to_lowercase())
    }

    /// A name may start with `#` too, but not as `# sgd`, or `#sgd` beside `sgd`.
    fn is_comment(&self, row: &Record) -> bool {
        let rest = row.cell(0).trim_start_matches('#');
        row.is_comment()
            && (!self.is_numbered(row)
                || rest.is_empty()
                || rest.starts_with(' ')
                || self.first_cells.contains(rest))
    }

    /// Such as `Total`, or a spreadsheet's own `sgd Average`. A run with a seed is never one,
    /// but a row without a method may have summed the seeds too.
    fn is_summary(&self, row: &Record) -> bool {
        let method = row.cell(self.method);
        let is_subtotal = method.rsplit_once(' ').is_some_and(|(name, word)| {
            Record::names_a_summary(word)
                && (self.is_known(name) || name.eq_ignore_ascii_case("grand"))
        });
        let mut cells = [method].into_iter().chain(self.counter.map(|it| row.cell(it)));
        (!self.is_numbered(row) || method.is_empty())
            && (row.is_summary() || is_subtotal || cells.any(Record::names_a_summary))
    }

    fn is_lone_text(&self, row: &Record) -> bool {
        row.cells().filter(|cell| !cell.is_empty()).count() == 1
            && !self.has_number(row)
            && !self.is_known(row.cell(self.method))
    }

    fn is_aside(&self, row: &Record) -> bool {
        let gives_units = row.cell(self.method).is_empty() && !self.has_number(row);
        self.is_comment(row) || self.is_summary(row) || self.is_lone_text(row) || gives_units
    }
}

/// The runs among `rows`. The other lines are listed in `notes`.
pub(super) fn only_runs(
    rows: Vec<Record>,
    names: &[String],
    source: &Delimited<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<Record>> {
    let column = |name: &str| names.iter().position(|it| it == name);
    let mut table = Table {
        source,
        method: column("method").unwrap_or_default(),
        counter: column("seed").or(column("run")),
        methods: BTreeSet::new(),
        first_cells: rows.iter().map(|row| row.cell(0).into()).collect(),
    };
    let measured =
        rows.iter().filter(|row| table.has_number(row) && !row.cell(table.method).is_empty());
    table.methods = measured.map(|row| row.cell(table.method).to_lowercase()).collect();
    let (asides, runs): (Vec<Record>, Vec<Record>) =
        rows.into_iter().partition(|it| table.is_aside(it));
    require!(!runs.is_empty(), "it has a header, but no runs below it");
    if !asides.is_empty() {
        let lines: Vec<String> = asides.iter().take(20).map(|row| row.line.to_string()).collect();
        let more = if asides.len() > lines.len() { ", …" } else { "" };
        notes.push(format!(
            "Lines read as totals or remarks, not runs: {}{more}.",
            lines.join(", ")
        ));
    }
    for row in
        asides.iter().filter(|it| table.is_lone_text(it) && !it.is_comment() && !it.is_summary())
    {
        require!(
            !(runs[0].line..runs[runs.len() - 1].line).contains(&row.line),
            "line {} has a lone text between the runs\n  If it heads another table, join the two, with a column that tells them apart.",
            row.line
        );
    }
    let numbered = runs.iter().filter(|row| table.is_numbered(row));
    let numbered: BTreeSet<&str> = numbered.map(|row| row.cell(table.method)).collect();
    for row in &runs {
        require!(
            row.len() <= names.len(),
            "line {} has {} cells, but the header has {}\n  \
             Name every column, and quote a cell that holds the separator, as a decimal comma may.",
            row.line,
            row.len(),
            names.len()
        );
        let Some(counter) = table.counter.filter(|_| numbered.contains(row.cell(table.method)))
        else {
            continue;
        };
        let (name, cell) = (&names[counter], row.cell(counter));
        let is_unknown = cell.eq_ignore_ascii_case("na") || name == "run" && !cell.is_empty();
        require!(
            table.is_numbered(row) || is_unknown || !table.has_number(row),
            "line {} has no number under `{name}`, though its method's other rows do\n  \
             If it sums them up, delete it; if the number is unknown, write NA.",
            row.line
        );
    }
    Ok(runs)
}
