//! The page of results that may still be changing.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use flatlab_results::report::Report;
use walkdir::WalkDir;

use super::{collect, page_of};
use crate::console;

/// Where the page asks for newer results, beside its own address.
pub const FEED: &str = "report.json";
/// From a study's folder down to its runs' measures.
const DEPTH: usize = 4;

/// Each file that may hold results, with its size and time.
type Stamp = Vec<(PathBuf, u64, Option<SystemTime>)>;

pub struct Live {
    paths: Vec<PathBuf>,
    stamp: Stamp,
    report: Report,
    page: String,
}

fn stamp(paths: &[PathBuf]) -> Stamp {
    let walk = |path| WalkDir::new(path).max_depth(DEPTH).follow_links(true).sort_by_file_name();
    let entries = paths.iter().flat_map(walk).flatten();
    // A run's log grows at every step, and tells nothing.
    let files =
        entries.filter(|it| it.depth() == 0 || it.path().extension().is_some_and(|it| it != "txt"));
    let stamp = |it: walkdir::DirEntry| {
        let about = it.metadata().ok()?;
        Some((it.into_path(), about.len(), about.modified().ok()))
    };
    files.filter_map(stamp).collect()
}

impl Live {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        // Taken first, so that a change during the reading is not missed.
        let (stamp, report) = (stamp(paths), collect(paths, None)?);
        Ok(Self { page: page_of(&report, Some(FEED))?, stamp, report, paths: paths.into() })
    }

    /// If the files have changed and cannot be read, the last results stand, with a note.
    fn refresh(&mut self) {
        const STALE: &str = "warning: the files have changed and cannot be read, so these results are not the latest.";
        let now = stamp(&self.paths);
        if now == self.stamp {
            return;
        }
        match Self::open(&self.paths) {
            Ok(newer) => *self = newer,
            Err(cause) => {
                self.stamp = now;
                console::note(format!("warning: {cause:#}"));
                self.report.notes.retain(|it| it != STALE);
                self.report.notes.push(STALE.into());
                if let Ok(page) = page_of(&self.report, Some(FEED)) {
                    self.page = page;
                }
            }
        }
    }

    pub fn page(&mut self) -> String {
        self.refresh();
        self.page.clone()
    }

    pub fn json(&mut self) -> String {
        self.refresh();
        self.report.to_json()
    }
}
