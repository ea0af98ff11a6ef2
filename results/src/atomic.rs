//! Files that are whole or absent. Those in the user's folders go through [`output`](crate::output).

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A file's next content, safely on disk beside it. Dropping it leaves the file as it was.
struct Staged {
    partial: PathBuf,
    path: PathBuf,
}

impl Staged {
    fn new(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        // A link stays a link.
        let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        // The name is none of the user's, and is fixed, so that what `kill -9` leaves is reused.
        let name = [".".as_ref(), path.file_name().unwrap_or_default(), ".flatlab".as_ref()];
        let staged = Self { partial: path.with_file_name(OsString::from_iter(name)), path };
        let mut writer = BufWriter::new(File::create(&staged.partial)?);
        fill(&mut writer)?;
        writer.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        Ok(staged)
    }

    fn commit(mut self) -> Result<()> {
        fs::rename(&self.partial, &self.path)?;
        self.partial.clear();
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.partial);
    }
}

/// Replaces `path` with what `fill` writes. Until that is safely on disk, the old file stays.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    Staged::new(path, fill)?.commit()
}

/// Replaces `path` with `bytes`, in the same way.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_all(&[(path, bytes)])
}

/// Replaces several `files`. If one cannot be written, none is replaced.
pub fn write_all(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<()> {
    let cannot = |path: &Path| format!("cannot write {}", path.display());
    let mut staged = Vec::new();
    for (path, bytes) in files.iter().map(|(path, bytes)| (path.as_ref(), bytes.as_ref())) {
        let file = Staged::new(path, |file| Ok(file.write_all(bytes)?));
        staged.push((path, file.with_context(|| cannot(path))?));
    }
    staged.into_iter().try_for_each(|(path, file)| file.commit().with_context(|| cannot(path)))
}
