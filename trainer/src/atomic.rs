//! Files that are whole or absent, and folders that one process owns at a time.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::console;
use crate::failure::refuse;

/// Replaces `path` with what `fill` writes. Until that is safely on disk, the old file stays.
///
/// The partial file has a fixed name, so that one left by `kill -9` is reused, not joined by more.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let attempt = || -> Result<()> {
        let mut writer = BufWriter::new(File::create(&partial)?);
        fill(&mut writer)?;
        writer.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        Ok(fs::rename(&partial, path)?)
    };
    attempt().inspect_err(|_| drop(fs::remove_file(&partial)))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes)?))
        .with_context(|| format!("cannot write {}", path.display()))
}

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

/// Refuses, before any work is done, a path that `flag` could not write.
pub fn check_output(flag: &str, path: &Path, extension: &str) -> Result<()> {
    let has_folder =
        std::path::absolute(path).is_ok_and(|it| it.parent().is_some_and(Path::is_dir));
    if !has_folder || !path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension)) {
        refuse!("{flag} needs a .{extension} file in a folder that exists, not {}", path.display());
    }
    Ok(())
}

/// Refuses to write over a file that the command reads.
pub fn check_distinct(flag: &str, output: &Path, input: &Path) -> Result<()> {
    if fs::canonicalize(output)
        .is_ok_and(|output| fs::canonicalize(input).is_ok_and(|it| it == output))
    {
        refuse!("{flag} would overwrite {}, which is being read", input.display());
    }
    Ok(())
}
