//! `flatlab compare`.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use flatlab::console;
use flatlab::lock;
use flatlab_results::comparison::Comparison;
use flatlab_results::figures::overview;
use flatlab_results::refusal::refusal;
use flatlab_results::render::Format;
use flatlab_results::{gather, publish};

use crate::cli::layout::RunTableFlags;
use crate::cli::output::Output;
use crate::cli::paths::check_distinct;
use crate::cli::pictures::flag::PlotFlag;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  flatlab compare study
  flatlab compare study --all
  flatlab compare study --baseline fsfp --format latex --plot chart.svg > table.tex
  flatlab compare runs/sgd-seed0 runs/sgd-seed1 runs/sam-seed0 runs/sam-seed1
  flatlab compare mine.csv --json")]
pub struct Flags {
    /// Studies, runs, folders of runs, or tables of runs: CSV, .xlsx, .ods, and the exports of W&B, MLflow, TensorBoard and Lightning
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The method or arm that the others are held against; several give each group its own [default: the study's, else sgd]
    #[arg(long, value_name = "METHOD,…")]
    baseline: Vec<String>,
    /// What to print
    #[arg(long, value_parser = format_parser(), default_value = "table", ignore_case = true)]
    format: Format,
    /// Print every run, metric and test, and not only the verdict and one table
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    plot: PlotFlag,
    /// Also write every format into this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    table: RunTableFlags,
}

pub fn run(flags: &Flags) -> Result<Output> {
    flags.plot.check()?;
    if let Some(folder) = &flags.save {
        for (_, name) in Format::FILES {
            flags
                .paths
                .iter()
                .try_for_each(|path| check_distinct("--save", &folder.join(name), path))?;
        }
        publish::check_tables(folder)?;
    }
    let _turn = flags.save.as_deref().map(lock::take_turn).transpose()?;
    let comparison = gather::compare_with(
        &flags.paths,
        baselines(&flags.baseline).as_deref(),
        &flags.table.hints(),
    )?;
    let nothing = || refusal("there is nothing to draw, as no run has finished".into());
    flags.plot.try_draw(|| overview::svg(&comparison).ok_or_else(nothing))?;
    if let Some(folder) = &flags.save {
        publish::save_tables(&comparison, folder)?;
        console::note(format!("saved the tables in {}", folder.display()));
    }
    let (format, all) = (flags.format, &comparison);
    match (format, flags.all) {
        (Format::Table, false) => {
            Ok(summary(all)?.followed_by("--all has every run, metric and test."))
        }
        (_, false) => Ok(Output::new(serde_json::to_value(all)?, format.text(all))),
        (_, true) => Ok(Output::new(serde_json::to_value(all)?, format.full_text(all))),
    }
}

/// What `--baseline` names, however often it is given.
pub(super) fn baselines(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| names.join(","))
}

pub(super) fn summary(comparison: &Comparison) -> Result<Output> {
    Ok(Output::new(serde_json::to_value(comparison)?, Format::Table.text(comparison)))
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let value = |name, help| PossibleValue::new(name).help(help);
    let formats = [
        (Format::Table, value("table", "The verdict and one table, for a terminal")),
        (Format::Json, value("json", "As --json")),
        (Format::Csv, value("csv", "The statistics, a row for each method and metric")),
        (Format::Runs, value("runs", "CSV with a row for each run, which `compare` reads")),
        (Format::Markdown, value("markdown", "One table in Markdown").alias("md")),
        (Format::Latex, value("latex", r"One booktabs table, for \input").alias("tex")),
    ];
    PossibleValuesParser::new(formats.clone().map(|it| it.1)).map(move |name| {
        formats.iter().find(|it| it.1.matches(&name, true)).expect("the name was checked").0
    })
}
