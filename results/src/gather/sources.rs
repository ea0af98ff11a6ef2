//! Reads studies, runs and tables into one set of results. No run is left out for having failed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::discovered::DiscoveredRun;
use super::tables::{pool, table_in};
use super::{measures, naming};
use crate::comparison::{self, Comparison};
use crate::input;
use crate::readers::{Hints, MAX_TABLE_BYTES, RunTable};
use crate::refusal::refuse;
use crate::runs::Results;
use crate::stored::layout::RUNS;
use crate::stored::run::StoredRun;
use crate::stored::study::{Entry, Manifest, runs_in};

/// Compares all that `paths` hold: studies, runs, folders of runs and tables.
///
/// Without a `baseline`, that of the first study counts, else `sgd`.
pub fn compare(paths: &[PathBuf], baseline: Option<&str>) -> Result<Comparison> {
    compare_with(paths, baseline, &Hints::default())
}

/// As [`compare`], with `hints` on how to read the tables.
pub fn compare_with(
    paths: &[PathBuf],
    baseline: Option<&str>,
    hints: &Hints,
) -> Result<Comparison> {
    Sources::of(paths, hints)?.compare(baseline)
}

/// What some paths hold.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) discovered: Vec<DiscoveredRun>,
    /// Each under the name that notes and groups give it.
    pub(crate) tables: Vec<(String, RunTable)>,
    pub(crate) hints: Hints,
    /// That which the first study names.
    pub(crate) baseline: Option<String>,
    seen: BTreeSet<PathBuf>,
    studies: usize,
}

impl Sources {
    pub(crate) fn of(paths: &[PathBuf], hints: &Hints) -> Result<Self> {
        let mut sources = Self { hints: hints.clone(), ..Self::default() };
        paths.iter().try_for_each(|path| sources.read(path))?;
        Ok(sources)
    }

    pub(crate) fn compare(&mut self, baseline: Option<&str>) -> Result<Comparison> {
        Ok(comparison::compare(&self.join()?, baseline.or(self.baseline.as_deref()))?)
    }

    /// Whether this is the first time that `path` is met, under any of its names.
    pub(crate) fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.into()))
    }

    pub(crate) fn read(&mut self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            let table = table_in(path, &input::read_up_to(path, MAX_TABLE_BYTES)?, &self.hints)?;
            if self.is_new(path) {
                self.tables.push((path.display().to_string(), table));
            }
        } else if let Some(manifest) = Manifest::read(path)? {
            self.baseline = self.baseline.take().or(manifest.baseline);
            self.studies += 1;
            let (study, first) = (Some(self.studies), self.discovered.len());
            for entry in &manifest.runs {
                self.add(&path.join(RUNS).join(&entry.run), Some(entry), study);
            }
            // Runs of an earlier plan stay in the tables.
            runs_in(&path.join(RUNS)).iter().for_each(|it| self.add(it, None, study));
            self.discovered[first..].iter_mut().for_each(|it| it.run_up = manifest.run_up);
        } else {
            let folders = match StoredRun::read(path)? {
                Some(_) => vec![path.into()],
                None => [runs_in(path), runs_in(&path.join(RUNS))].concat(),
            };
            if folders.is_empty() {
                refuse!("{} is neither a study nor a run, and holds no runs", path.display());
            }
            folders.iter().for_each(|it| self.add(it, None, None));
        }
        Ok(())
    }

    fn add(&mut self, folder: &Path, planned: Option<&Entry>, study: Option<usize>) {
        if self.is_new(folder) {
            self.discovered.push(DiscoveredRun { study, ..DiscoveredRun::read(folder, planned) });
        }
    }

    /// Sets the runs among each other. The results have those of `discovered`, in its order, and then
    /// the tables' rows.
    pub(crate) fn join(&mut self) -> Result<Results> {
        let mut results = Results::default();
        naming::arrange(&mut self.discovered, &mut results.notes);
        results.metrics = measures::add(&mut self.discovered, &mut results.notes);
        results.runs = self.discovered.iter().map(|it| it.run.clone()).collect();
        if let Some(name) = self.hints.columns().next().filter(|_| self.tables.is_empty()) {
            refuse!("`{name}` is given as a column of a table of runs, and there is no such table");
        }
        // A table's units and settings are unknown, so it is never tested against flatlab's own runs.
        let mut pooled = pool(&self.tables, !results.runs.is_empty())?;
        pooled.metrics.retain(|it| !results.metrics.contains(it));
        results.metrics.extend(pooled.metrics);
        results.runs.extend(pooled.runs);
        results.notes.extend(pooled.notes);
        results.inferred.extend(pooled.inferred);
        // Part of a study may lack its baseline.
        let names = || results.runs.iter().flat_map(|it| [&it.method, &it.family]);
        self.baseline.take_if(|name| !names().any(|it| it.to_lowercase() == name.to_lowercase()));
        Ok(results)
    }
}
