//! Files in the user's folders. A command replaces only what the same kind of command wrote there,
//! which it knows by the content.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::atomic;
use crate::page::MAX_BYTES;
use crate::refusal::{OrRefuse, refuse};

/// A kind of file that commands write where the user says.
#[derive(Clone, Copy)]
pub struct FileKind {
    /// What its name ends in, without the dot.
    pub extension: &'static str,
    /// Whether this release, or an earlier one, wrote the file that starts with these bytes.
    pub is_ours: fn(&[u8]) -> bool,
}

impl FileKind {
    /// Refuses a `path` that holds anything but a file of this kind.
    pub fn check(self, path: &Path) -> Result<()> {
        check(path, self.is_ours)
    }

    /// Writes `path` whole, unless [`check`](Self::check) refuses it.
    pub fn write_with(
        self,
        path: &Path,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        self.check(path)?;
        atomic::write_with(path, fill).with_context(|| format!("cannot write {}", path.display()))
    }

    /// The same, given the file's `bytes`.
    pub fn write(self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.write_with(path, |file| Ok(file.write_all(bytes)?))
    }
}

/// Refuses a `path` that is taken, unless by a file that is empty or whose start `is_ours`.
pub fn check(path: &Path, is_ours: impl FnOnce(&[u8]) -> bool) -> Result<()> {
    if fs::symlink_metadata(path).is_err() {
        return Ok(());
    }
    if path.is_file() {
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES).read_to_end(&mut start))
            .or_refuse(|| format!("cannot tell whether flatlab wrote {}", path.display()))?;
        // `mktemp` makes an empty file for a command to fill.
        if start.trim_ascii().is_empty() || is_ours(&start) {
            return Ok(());
        }
    }
    refuse!(
        "{} is not an earlier output of this command, which would overwrite it\n  Move it away, or choose another place for the output.",
        path.display()
    );
}

/// Refuses, before any work is done, a path that `flag` could not write, or may not.
pub fn check_output(flag: &str, path: &Path, kind: FileKind) -> Result<()> {
    let extension = kind.extension;
    let has_folder =
        std::path::absolute(path).is_ok_and(|it| it.parent().is_some_and(Path::is_dir));
    if !has_folder || !path.extension().is_some_and(|it| it.eq_ignore_ascii_case(extension)) {
        refuse!("{flag} needs a .{extension} file in a folder that exists, not {}", path.display());
    }
    kind.check(path)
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
