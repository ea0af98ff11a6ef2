//! The page of results that may still be changing.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use walkdir::WalkDir;

use super::collect::collect_all;
use super::observer::Observer;
use super::pace::{Pace, Work};
use crate::page::Report;
use crate::readers::Hints;

/// Where the page asks for newer results, beside its own address.
pub const FEED: &str = "report.json";
/// From a study's folder down to its runs' measures.
const DEPTH: usize = 4;

/// Each file that may hold results, with its size and time.
type Stamp = Vec<(PathBuf, u64, Option<SystemTime>)>;

/// A page that is made again whenever it is asked for after its files have changed.
pub struct Live<'a> {
    template: &'a str,
    observer: &'a dyn Observer,
    paths: Vec<PathBuf>,
    stamp: Stamp,
    report: Report,
    page: String,
    work: Vec<Work>,
    pace: Pace,
}

fn stamp(paths: &[PathBuf]) -> Stamp {
    let walk = |path| WalkDir::new(path).max_depth(DEPTH).follow_links(true).sort_by_file_name();
    let entries = paths.iter().flat_map(walk).flatten();
    // A run's log and its lock change all the time, and tell nothing.
    let entries =
        entries.filter(|it| it.depth() == 0 || !it.file_name().to_string_lossy().starts_with('.'));
    let files =
        entries.filter(|it| it.depth() == 0 || it.path().extension().is_some_and(|it| it != "txt"));
    let stamp = |it: walkdir::DirEntry| {
        let about = it.metadata().ok()?;
        Some((it.into_path(), about.len(), about.modified().ok()))
    };
    files.filter_map(stamp).collect()
}

impl<'a> Live<'a> {
    /// Follows all that `paths` hold, given the viewer's `template`.
    pub fn open(paths: &[PathBuf], template: &'a str, observer: &'a dyn Observer) -> Result<Self> {
        // Taken first, so that a change during the reading is not missed.
        let stamp = stamp(paths);
        let (report, work) = collect_all(paths, &[], None, &Hints::default(), observer)?;
        let page = report.to_page(template, Some(FEED))?;
        Ok(Self {
            template,
            observer,
            page,
            stamp,
            report,
            work,
            pace: Pace::default(),
            paths: paths.into(),
        })
    }

    /// If the files have changed and cannot be read, the last results stand, with a note.
    fn refresh(&mut self) {
        const STALE: &str = "warning: the files have changed and cannot be read, so these results are not the latest.";
        let now = stamp(&self.paths);
        if now == self.stamp {
            return;
        }
        match Self::open(&self.paths, self.template, self.observer) {
            Ok(newer) => *self = Self { pace: std::mem::take(&mut self.pace), ..newer },
            Err(cause) => {
                self.stamp = now;
                self.observer.note(&format!("warning: {cause:#}"));
                self.report.notes.retain(|it| it != STALE);
                self.report.notes.push(STALE.into());
                if let Ok(page) = self.report.to_page(self.template, Some(FEED)) {
                    self.page = page;
                }
            }
        }
    }

    /// The latest page.
    pub fn page(&mut self) -> String {
        self.refresh();
        self.page.clone()
    }

    /// The latest results, which the page asks for at [`FEED`].
    pub fn json(&mut self) -> String {
        self.refresh();
        self.report.to_json()
    }

    /// How far the runs have got, which the page asks for at [`PROGRESS`](crate::page::PROGRESS).
    pub fn progress(&mut self) -> String {
        self.refresh();
        serde_json::json!(self.pace.progress(&self.work)).to_string()
    }
}
