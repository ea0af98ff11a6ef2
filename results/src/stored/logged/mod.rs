//! The folder of a run that a user's own loop trains and logs: `flatlab-run.json` and `metrics.jsonl`.

mod about;
mod journal;
mod logger;
mod taken;

use std::path::Path;

use anyhow::Result;

pub use self::about::{About, Identity};
pub use self::journal::Journal;
pub use self::logger::Logger;
pub(crate) use self::taken::Taken;

/// A logged run as its folder has it. It is only read, so the run may be under way.
pub struct LoggedRun {
    /// What it is, how it stands, and its measures.
    pub about: About,
    /// Its figures through training.
    pub journal: Journal,
}

impl LoggedRun {
    /// `None` if `folder` holds no such run.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let Some(about) = About::read(folder)? else { return Ok(None) };
        Ok(Some(Self { journal: Journal::read(folder, &about)?, about }))
    }

    /// Whether it logged no later epoch than that at which this was `taken`.
    pub(crate) fn is_final(&self, taken: &Taken) -> bool {
        taken.at >= self.journal.last()
    }
}
