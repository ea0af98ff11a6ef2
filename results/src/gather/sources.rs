//! Reads studies, runs and tables into one set of results. No run is left out for having failed.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::discovered::DiscoveredRun;
use super::logged_set::LoggedSet;
use super::tables::{pool, table_in};
use super::{logged, measures, naming};
use crate::comparison::{self, Comparison};
use crate::input;
use crate::readers::{Hints, MAX_TABLE_BYTES, RunTable};
use crate::refusal::refuse;
use crate::runs::{Results, group_by};
use crate::stored::layout::{LOGGED, RUNS};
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
    compare_given(paths, &[], baseline, hints)
}

/// A table of runs that is in no file: its name, and the bytes that a file of it would hold.
pub type GivenTable<'a> = (&'a str, &'a [u8]);

/// As [`compare_with`], with some `tables` besides.
pub fn compare_given(
    paths: &[PathBuf],
    tables: &[GivenTable<'_>],
    baseline: Option<&str>,
    hints: &Hints,
) -> Result<Comparison> {
    Sources::of(paths, hints)?.with_tables(tables)?.compare(baseline)
}

/// What some paths hold.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) discovered: Vec<DiscoveredRun>,
    pub(crate) logged: LoggedSet,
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

    pub(crate) fn with_tables(mut self, tables: &[GivenTable<'_>]) -> Result<Self> {
        for &(name, bytes) in tables {
            if bytes.len() as u64 > MAX_TABLE_BYTES {
                refuse!("{name} is past the limit of {} MiB, as CSV", MAX_TABLE_BYTES >> 20);
            }
            self.tables.push((name.into(), table_in(Path::new(name), bytes, &self.hints)?));
        }
        Ok(self)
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
            for it in &mut self.discovered[first..] {
                (it.run_up, it.run.select) = (manifest.run_up, manifest.select.clone());
            }
        } else {
            let (is_logged, mut folders) =
                (|it: &Path| it.join(LOGGED).is_file(), vec![path.into()]);
            let mut logged = Vec::new();
            if is_logged(path) || StoredRun::read(path)?.is_none() {
                folders = [runs_in(path), runs_in(&path.join(RUNS))].concat();
                // A user's own `config.toml` may lie beside a logged run.
                folders.retain(|it| !is_logged(it));
                logged = [path, &path.join(RUNS)].map(|it| logged::folders_in(it, 0)).concat();
            }
            if folders.is_empty() && logged.is_empty() {
                refuse!("{} is neither a study nor a run, and holds no runs", path.display());
            }
            logged.retain(|it| self.is_new(it));
            logged.iter().for_each(|it| self.logged.add(it));
            folders.iter().for_each(|it| self.add(it, None, None));
        }
        Ok(())
    }

    fn add(&mut self, folder: &Path, planned: Option<&Entry>, study: Option<usize>) {
        if self.is_new(folder) {
            self.discovered.push(DiscoveredRun { study, ..DiscoveredRun::read(folder, planned) });
        }
    }

    /// Run folders have no columns, but their metrics can be chosen as a table's can.
    fn choose_metrics(&self, results: &mut Results) -> Result<()> {
        let chosen = if results.runs.is_empty() { &[] } else { &self.hints.values[..] };
        if let Some(name) = self.hints.columns().nth(chosen.len()) {
            refuse!("`{name}` is given as a column of a table of runs, and there is no such table");
        }
        if let Some(name) = chosen.iter().find(|it| !results.metrics.contains(it)) {
            refuse!("the runs have no metric `{name}`; choose from {}", results.metrics.join(", "));
        }
        if !chosen.is_empty() {
            results.metrics = group_by(chosen, |&it| it).iter().map(|it| it[0].clone()).collect();
        }
        Ok(())
    }

    /// Sets the runs among each other. The results have those of `discovered`, in its order, then
    /// those of `logged`, and then the tables' rows.
    pub(crate) fn join(&mut self) -> Result<Results> {
        let mut results = Results::default();
        naming::arrange(&mut self.discovered, &mut results.notes);
        results.metrics = measures::add(&mut self.discovered, &mut results.notes);
        results.runs = self.discovered.iter().map(|it| it.run.clone()).collect();
        // Neither a logged run's recipe nor a table's is known, so they are never tested against
        // flatlab's own runs, or against each other.
        let logged = self.logged.join(&self.hints, !results.runs.is_empty())?;
        append(&mut results, logged);
        let lacking = self.hints.columns().find(|it| !self.logged.has(it));
        if self.tables.is_empty() && self.logged.runs.is_empty() {
            self.choose_metrics(&mut results)?;
        } else if let Some(name) = lacking.filter(|_| self.tables.is_empty()) {
            refuse!("no logged run has a setting or a final figure `{name}`");
        }
        for (_, table) in &mut self.tables {
            table.lacks.retain(|it| !self.logged.has(it));
        }
        let pooled = pool(&self.tables, !results.runs.is_empty())?;
        append(&mut results, pooled);
        // Part of a study may lack its baseline.
        let names = || results.runs.iter().flat_map(|it| [&it.method, &it.family]);
        self.baseline.take_if(|name| !names().any(|it| it.to_lowercase() == name.to_lowercase()));
        Ok(results)
    }
}

fn append(whole: &mut Results, mut part: Results) {
    part.metrics.retain(|it| !whole.metrics.contains(it));
    whole.metrics.extend(part.metrics);
    whole.runs.extend(part.runs);
    whole.notes.extend(part.notes);
    whole.inferred.extend(part.inferred);
}
