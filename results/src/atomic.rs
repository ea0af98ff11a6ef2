//! Files that are whole or absent.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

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

/// Replaces `path` with `bytes`, in the same way.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |file| Ok(file.write_all(bytes)?))
        .with_context(|| format!("cannot write {}", path.display()))
}
