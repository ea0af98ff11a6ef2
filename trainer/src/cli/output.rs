//! What a command prints on stdout, and its exit status.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Error, Result};
use flatlab::console;
use flatlab::data::Inferred;
use flatlab::interrupt::{INTERRUPTED, Interrupted};
use flatlab::measuring::Subject;
use flatlab::reading::Reading;
use serde_json::{Value, json};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;

/// A command's result, for programs and for people.
pub struct Output {
    json: Value,
    text: String,
    passed: bool,
}

impl Output {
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

    /// With what was inferred of the images behind it, if anything was.
    pub fn with_images(mut self, inferred: &Inferred) -> Self {
        if inferred.is_empty() {
            return self;
        }
        self.json["data_reading"] = json!(inferred);
        self.followed_by(format!("The images: {inferred}."))
    }

    /// With how the model and the images of `subject` were read.
    pub fn about(self, subject: &Subject) -> Self {
        self.with_images(&subject.inferred).with_reading(subject.source.reading.as_ref())
    }

    /// With how the weights behind it were read, if they came from a file.
    pub fn with_reading(mut self, reading: Option<&Reading>) -> Self {
        let Some(reading) = reading else { return self };
        self.json["reading"] = json!(reading);
        self.followed_by(reading)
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

fn exit_status(error: &Error) -> u8 {
    match error.downcast_ref() {
        _ if error.is::<Interrupted>() => INTERRUPTED,
        Some(flatlab_shared::Error::Invalid(_)) => BAD_INPUT,
        _ => FAILED,
    }
}

/// Tells the user, and returns the exit status.
pub fn tell_of(error: &Error, as_json: bool) -> u8 {
    let (status, message) = (exit_status(error), format!("{error:#}"));
    let label = if status == INTERRUPTED { "interrupted" } else { "error" };
    console::note(format!("{label}: {message}"));
    if as_json {
        // If stdout is what failed, the line above has said so.
        let _ = Output::new(json!({ "error": message }), String::new()).print(true);
    }
    status
}
