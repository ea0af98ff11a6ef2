//! Reads studies, runs and tables into one set of results. No run is left out for having failed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::discovered::DiscoveredRun;
use super::{measures, naming};
use crate::comparison::{self, Comparison};
use crate::input;
use crate::readers::{MAX_TABLE_BYTES, read_table};
use crate::refusal::{OrRefuse, refuse};
use crate::runs::{Results, is_accuracy, name_key};
use crate::stored::layout::RUNS;
use crate::stored::run::StoredRun;
use crate::stored::study::{Entry, Manifest, runs_in};

/// Compares all that `paths` hold: studies, runs, folders of runs and tables.
///
/// Without a `baseline`, that of the first study counts, else `sgd`.
pub fn compare(paths: &[PathBuf], baseline: Option<&str>) -> Result<Comparison> {
    Sources::of(paths)?.compare(baseline)
}

/// What some paths hold.
#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) discovered: Vec<DiscoveredRun>,
    /// Each under the name that notes and groups give it.
    pub(crate) tables: Vec<(String, Results)>,
    /// That which the first study names.
    pub(crate) baseline: Option<String>,
    seen: BTreeSet<PathBuf>,
    studies: usize,
}

impl Sources {
    pub(crate) fn of(paths: &[PathBuf]) -> Result<Self> {
        let mut sources = Self::default();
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
            let table = table_in(path, &input::read_up_to(path, MAX_TABLE_BYTES)?)?;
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
        add_tables(&mut results, &self.tables)?;
        // Part of a study may lack its baseline.
        let names = || results.runs.iter().flat_map(|it| [&it.method, &it.family]);
        self.baseline.take_if(|name| !names().any(|it| it.to_lowercase() == name.to_lowercase()));
        Ok(results)
    }
}

/// The table that `path` holds, given its `bytes`.
pub(crate) fn table_in(path: &Path, bytes: &[u8]) -> Result<Results> {
    read_table(bytes).or_refuse(|| format!("cannot read {} as results", path.display()))
}

/// Pools `tables` into `results`. Their units and settings are unknown, so they are never tested
/// against flatlab's own runs.
fn add_tables(results: &mut Results, tables: &[(String, Results)]) -> Result<()> {
    let (has_runs, mut spellings, mut units) =
        (!results.runs.is_empty(), BTreeMap::new(), BTreeMap::new());
    for (place, (name, table)) in tables.iter().enumerate() {
        if tables[..place].iter().any(|it| it.1.runs == table.runs) {
            results.notes.push(format!("{name} repeats another table, and counts once."));
            continue;
        }
        for metric in table.metrics.iter().filter(|it| is_accuracy(it) && !has_runs) {
            let largest = table
                .runs
                .iter()
                .filter_map(|run| run.metrics.get(metric))
                .copied()
                .reduce(f64::max);
            let Some(is_fraction) = largest.map(|it| it <= 1.0) else { continue };
            let (first, was_fraction) = *units.entry(metric).or_insert((name, is_fraction));
            if was_fraction != is_fraction {
                refuse!(
                    "`{metric}` is a fraction in one of {first} and {name}, and a percentage in the other"
                );
            }
        }
        for mut run in table.runs.iter().cloned() {
            for text in run.group.values_mut().chain([&mut run.method, &mut run.family]) {
                *text = spellings.entry(name_key(text)).or_insert(text.clone()).clone();
            }
            run.group.extend(has_runs.then(|| ("table".into(), name.clone())));
            results.runs.push(run);
        }
        let new: Vec<String> =
            table.metrics.iter().filter(|it| !results.metrics.contains(it)).cloned().collect();
        results.metrics.extend(new);
        results.notes.extend(table.notes.iter().map(|note| format!("{name}: {note}")));
    }
    Ok(())
}
