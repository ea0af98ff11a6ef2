//! Errors, and the exit status that each kind earns.

use anyhow::Error;
use serde_json::json;

use crate::console::{self, Report};

pub const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
pub const INTERRUPTED: u8 = 130;

/// Ctrl-C or SIGTERM; the text says what was kept.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

impl Interrupted {
    /// `error`, from work in a temporary folder, where an interruption saves nothing.
    pub fn unkept(error: Error) -> Error {
        if error.is::<Self>() { Self("nothing was kept".into()).into() } else { error }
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
