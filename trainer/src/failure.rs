//! Errors, and the exit status that each kind earns.

use std::fmt::Display;

use anyhow::{Error, Result};
use serde_json::json;

use crate::console::{self, Report};

pub const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
pub const INTERRUPTED: u8 = 130;

/// The errors that are no fault of the program or the machine.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// The user's flags or files.
    #[error("{0}")]
    BadInput(String),
    /// Ctrl-C or SIGTERM; the text says what was kept.
    #[error("{0}")]
    Interrupted(String),
}

impl Stop {
    /// `error`, from work in a temporary folder, where an interruption saves nothing.
    pub fn unkept(error: Error) -> Error {
        match error.downcast_ref() {
            Some(Self::Interrupted(_)) => Self::Interrupted("nothing was kept".into()).into(),
            _ => error,
        }
    }
}

/// Returns [`Stop::BadInput`] with the formatted text.
#[macro_export]
macro_rules! refuse {
    ($($text:tt)+) => {
        return Err($crate::failure::Stop::BadInput(format!($($text)+)).into())
    };
}
pub use refuse;

/// Blames an error on the user's input.
pub trait OrRefuse<T> {
    /// Puts `what` before the cause.
    fn or_refuse(self, what: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Display> OrRefuse<T> for std::result::Result<T, E> {
    fn or_refuse(self, what: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Stop::BadInput(format!("{}: {cause:#}", what())).into())
    }
}

fn exit_status(error: &Error) -> u8 {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Stop::Interrupted(_)), _) => INTERRUPTED,
        (Some(Stop::BadInput(_)), _) | (_, Some(flatlab_shared::Error::Invalid(_))) => BAD_INPUT,
        _ => FAILED,
    }
}

/// Tells the user, and returns the exit status.
pub fn report(error: &Error, as_json: bool) -> u8 {
    let (status, message) = (exit_status(error), format!("{error:#}"));
    let label = if status == INTERRUPTED { "interrupted" } else { "error" };
    console::note(format!("{label}: {message}"));
    if as_json {
        // If stdout is what failed, the line above has said so.
        let _ = Report::new(json!({ "error": message }), String::new()).print(true);
    }
    status
}
