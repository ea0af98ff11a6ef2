//! The files in a folder that count.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::refusal::OrRefuse;

/// Hidden files, and what archivers leave behind.
pub(super) fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX"
}

/// A folder's entries in name order, without the hidden ones.
pub(super) fn visible(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.or_refuse(|| format!("cannot list {}", folder.display()))?;
    let shown = entries.iter().filter(|entry| !is_hidden(&entry.file_name()));
    let mut paths: Vec<PathBuf> = shown.map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}
