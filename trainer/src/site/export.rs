//! Writes the site into a folder, for any static host.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use flatlab_results::refusal::refuse;
use flatlab_results::{atomic, output};

use super::bundle::Files;

/// The files that differ from one release to the next, each with words that it has in all of them.
const MARKS: [(&str, &str); 7] = [
    ("index.html", "<title>flatlab</title>"),
    ("viewer.html", "<!--data-->"),
    ("site.js", "site_bg.wasm"),
    ("site_bg.wasm", "flatlab"),
    ("start-worker.js", "WorkerEngine"),
    ("worker.js", "WorkerEngine"),
    ("worker_bg.wasm", "workerengine"),
];

/// Writes all of `files`, or none. Only those of an earlier export are replaced.
pub fn export(files: &Files, folder: &Path) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        refuse!("--export needs a folder, and {} is a file", folder.display());
    }
    for (name, bytes) in files {
        let mark = MARKS.iter().find(|it| it.0 == name);
        output::check(&folder.join(name), |old| {
            old == bytes || mark.is_some_and(|it| String::from_utf8_lossy(old).contains(it.1))
        })?;
    }
    let files: Vec<_> = files.iter().map(|(name, bytes)| (folder.join(name), bytes)).collect();
    for parent in files.iter().filter_map(|(path, _)| path.parent()) {
        fs::create_dir_all(parent)
            .with_context(|| format!("cannot write to {}", parent.display()))?;
    }
    atomic::write_all(&files)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::site::bundle;

    #[test]
    fn the_export_of_another_release_is_replaced() {
        let (folder, files) = (tempfile::tempdir().unwrap(), bundle::files().unwrap());
        let mut earlier = files.clone();
        MARKS.iter().for_each(|(name, _)| earlier.get_mut(*name).unwrap().push(b' '));
        export(&earlier, folder.path()).unwrap();
        export(&files, folder.path()).unwrap();
        for (name, bytes) in &files {
            assert!(fs::read(folder.path().join(name)).unwrap() == *bytes, "{name}");
        }
    }
}
