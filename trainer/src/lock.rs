//! Folders that one process owns at a time.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

use crate::console;

/// Creates `folder` and opens its lock file. The system frees a lock when its process dies.
pub fn lock_file(folder: &Path) -> Result<File> {
    open_lock(folder, ".lock")
}

/// Waits for the turn to write a study's files in `folder`, and holds it until dropped.
pub fn take_turn(folder: &Path) -> Result<File> {
    let file = open_lock(folder, ".turn")?;
    if file.try_lock().is_err() {
        console::note(format!("waiting for another process that is using {}", folder.display()));
        file.lock().with_context(|| format!("cannot lock {}", folder.display()))?;
    }
    Ok(file)
}

fn open_lock(folder: &Path, name: &str) -> Result<File> {
    // Windows cannot lock a file that is open for appending alone.
    fs::create_dir_all(folder)
        .and_then(|()| File::options().create(true).read(true).append(true).open(folder.join(name)))
        .with_context(|| format!("cannot write to {}", folder.display()))
}
