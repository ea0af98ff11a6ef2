//! [Holding a folder](flatlab_results::lock), as a command does it: a wait is told on stderr, and
//! losing the folder is an interruption.

use std::path::Path;

use anyhow::Result;
use flatlab_results::lock::{self, TakenOver};

use crate::console;
use crate::interrupt::Interrupted;

/// A folder that this process holds until this is dropped.
pub struct Lock(lock::Lock);

/// Waits for the turn to write into `folder`, which is created if need be.
pub fn take_turn(folder: &Path) -> Result<Lock> {
    lock::take_turn(folder, &console::note).map(Lock)
}

impl Lock {
    /// Holds a run's `folder`, which is created if need be. It is refused if another process does.
    pub(crate) fn on_run(folder: &Path) -> Result<Self> {
        lock::Lock::on_run(folder, "--out", &console::note).map(Self)
    }

    /// Fails if the folder was taken over. A holder asks before each write.
    pub(crate) fn check(&self) -> Result<()> {
        self.0.check().map_err(|error| match error.downcast::<TakenOver>() {
            Ok(cause) => Interrupted(cause.to_string()).into(),
            Err(error) => error,
        })
    }
}
