//! What commands print: one result on stdout, everything else on stderr.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::failure::FAILED;

pub use flatlab_results::digits::{figure, percent};

/// A command's result, for programs and for people.
pub struct Report {
    json: Value,
    text: String,
    passed: bool,
}

impl Report {
    pub fn new(json: Value, text: String) -> Self {
        Self { json, text, passed: true }
    }

    /// For a command whose result is a verdict.
    pub fn passing_if(self, passed: bool) -> Self {
        Self { passed, ..self }
    }

    /// With a paragraph more for people.
    pub fn followed_by(self, text: impl Display) -> Self {
        Self { text: format!("{}\n\n{text}", self.text), ..self }
    }

    pub fn exit_status(&self) -> u8 {
        if self.passed { 0 } else { FAILED }
    }

    pub fn print(&self, as_json: bool) -> Result<()> {
        let output: &dyn Display = if as_json { &self.json } else { &self.text };
        match writeln!(io::stdout(), "{output}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot print the result"),
        }
    }
}

/// A line on stderr. Unlike `eprintln!`, it does not end a run whose log has filled up or closed.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// A bar for a share from 0 to 1, padded so that it lines up in any column.
pub fn bar(share: f64) -> String {
    format!("{:<30}", "█".repeat((30.0 * share.clamp(0.0, 1.0)).round() as usize))
}

pub fn or_overflowed(value: Option<f64>) -> String {
    value.map_or("overflowed".into(), figure)
}
