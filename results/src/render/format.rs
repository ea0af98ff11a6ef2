//! The formats that a comparison can be written in.

use super::summary::summary;
use super::tables::blocks;
use super::{latex, markdown, spreadsheet, terminal};
use crate::comparison::Comparison;

/// A way to write a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The verdict and one table, for a terminal.
    Table,
    /// Every figure, as JSON.
    Json,
    /// The statistics, with a row for each method and metric.
    Csv,
    /// CSV with a row for each run, which `compare` reads.
    Runs,
    /// One table in Markdown, with its caption.
    Markdown,
    /// One table in LaTeX, with its caption, for `\input`.
    Latex,
}

impl Format {
    /// The formats that a study saves, each with its file's name.
    pub const FILES: [(Self, &str); 5] = [
        (Self::Json, "results.json"),
        (Self::Csv, "results.csv"),
        (Self::Runs, "runs.csv"),
        (Self::Markdown, "results.md"),
        (Self::Latex, "results.tex"),
    ];

    /// `comparison` in this format, without a closing line break.
    pub fn text(self, comparison: &Comparison) -> String {
        let text = match self {
            Self::Table => terminal::narrow_text(&summary(comparison)),
            Self::Json => serde_json::to_string_pretty(comparison).expect("every key is text"),
            Self::Csv => spreadsheet::statistics(comparison),
            Self::Runs => spreadsheet::runs(comparison),
            Self::Markdown => markdown::table(comparison),
            Self::Latex => latex::table(comparison),
        };
        text.trim_end().into()
    }

    /// As [`text`](Self::text), but with every run, metric and test. JSON and CSV always have those.
    pub fn full_text(self, comparison: &Comparison) -> String {
        let set = match self {
            Self::Table => terminal::text,
            Self::Markdown => markdown::text,
            Self::Latex => latex::text,
            Self::Json | Self::Csv | Self::Runs => return self.text(comparison),
        };
        set(&blocks(comparison)).trim_end().into()
    }
}
