//! The flags that say how a table is laid out.

use clap::builder::BoolishValueParser;
use flatlab_results::readers::Hints;

const HEADING: &str =
    "Reading a table (a column is its name, the start of that and *, or its number from 0)";

/// What any table may leave open.
#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
struct TableFlags {
    /// The sheet of a workbook [default: the only one with numbers]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Whether a first row of numbers names the columns [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
}

impl TableFlags {
    fn hints(&self) -> Hints {
        let Self { sheet, ignore, header } = self;
        Hints { sheet: sheet.clone(), ignore: ignore.clone(), header: *header, ..Hints::default() }
    }
}

/// What a table of numbers may leave open.
#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct LayoutFlags {
    /// Whether the first column numbers the rows [default: found from the file]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    index: Option<bool>,
    /// The columns of values, and no others [default: found from the file]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    #[command(flatten)]
    table: TableFlags,
}

impl LayoutFlags {
    pub fn hints(&self) -> Hints {
        Hints { index: self.index, values: self.columns.clone(), ..self.table.hints() }
    }
}

/// What a table of runs may leave open.
#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub struct RunTableFlags {
    /// The column that names each run's method [default: `method`, else found from the file]
    #[arg(long, value_name = "NAME")]
    method_column: Option<String>,
    /// In a log, the column that says how far a run had got [default: `epoch`, `step` and the like]
    #[arg(long, value_name = "NAME")]
    step_column: Option<String>,
    /// The columns, or the metrics of run folders, to compare, and no others [default: found from the file]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    metrics: Vec<String>,
    /// Columns that are settings, besides those that are found to be
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    settings: Vec<String>,
    #[command(flatten)]
    table: TableFlags,
}

impl RunTableFlags {
    pub fn hints(&self) -> Hints {
        let (method, values) = (self.method_column.clone(), self.metrics.clone());
        let (step, settings) = (self.step_column.clone(), self.settings.clone());
        Hints { method, values, step, settings, ..self.table.hints() }
    }
}
