//! From folders and tables to one comparison, and from that to each format.

mod dots;
pub mod found;
pub mod gather;
mod markup;
mod measured;
mod naming;

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::results::{Comparison, spreadsheet, tables};
pub use markup::terminal;

use crate::atomic;
use crate::console::Report;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Tables for a terminal
    Table,
    /// As --json
    Json,
    /// The statistics, a row for each method and metric
    Csv,
    /// CSV with a row for each run, which `compare` reads
    Runs,
    /// The tables in Markdown
    #[value(alias = "md")]
    Markdown,
    /// The tables in LaTeX, for \input
    #[value(alias = "tex")]
    Latex,
}

pub const FILES: [(Format, &str); 5] = [
    (Format::Json, "results.json"),
    (Format::Csv, "results.csv"),
    (Format::Runs, "runs.csv"),
    (Format::Markdown, "results.md"),
    (Format::Latex, "results.tex"),
];

pub fn compare(paths: &[PathBuf], baseline: Option<&str>) -> Result<Comparison> {
    let mut gathered = gather::Gathered::default();
    paths.iter().try_for_each(|path| gathered.read(path))?;
    let results = gathered.join()?;
    Ok(flatlab_results::results::compare(&results, baseline.or(gathered.baseline.as_deref()))?)
}

/// The caller has [taken its turn](atomic::take_turn) in `folder`, from before it compared.
pub fn save(comparison: &Comparison, folder: &Path) -> Result<()> {
    FILES.iter().try_for_each(|(format, name)| {
        atomic::write(&folder.join(name), (format.text(comparison)? + "\n").as_bytes())
    })
}

impl Format {
    fn text(self, comparison: &Comparison) -> Result<String> {
        let text = match self {
            Self::Table => markup::terminal(&tables::blocks(comparison)),
            Self::Json => serde_json::to_string_pretty(comparison)?,
            Self::Csv => spreadsheet::statistics(comparison),
            Self::Runs => spreadsheet::runs(comparison),
            Self::Markdown => markup::markdown(&tables::blocks(comparison)),
            Self::Latex => markup::latex(&tables::blocks(comparison)),
        };
        Ok(text.trim_end().into())
    }

    pub fn report(self, comparison: &Comparison) -> Result<Report> {
        Ok(Report::new(serde_json::to_value(comparison)?, self.text(comparison)?))
    }
}
