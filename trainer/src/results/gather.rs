//! Reads studies, runs and tables into one set of results. No run is left out for having failed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::results::{MAX_TABLE_BYTES, Results, is_accuracy, name_key, read_table};

use super::found::{self, Found};
use super::{measured, naming};
use crate::failure::{OrRefuse, refuse};
use crate::input;
use crate::run::Standing;
use crate::study::record::{Entry, Manifest, RUNS, runs_in};

/// What some paths hold.
#[derive(Default)]
pub struct Gathered {
    pub found: Vec<Found>,
    /// Each under the name that notes and groups give it.
    pub tables: Vec<(String, Results)>,
    /// That which the first study names.
    pub baseline: Option<String>,
    seen: BTreeSet<PathBuf>,
    studies: usize,
}

impl Gathered {
    /// Whether this is the first time that `path` is met, under any of its names.
    pub fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.into()))
    }

    pub fn read(&mut self, path: &Path) -> Result<()> {
        if !path.is_dir() {
            let table = table_in(path, &input::read_up_to(path, MAX_TABLE_BYTES)?)?;
            if self.is_new(path) {
                self.tables.push((path.display().to_string(), table));
            }
        } else if let Some(manifest) = Manifest::read(path)? {
            self.baseline = self.baseline.take().or(manifest.baseline);
            self.studies += 1;
            let (study, first) = (Some(self.studies), self.found.len());
            for entry in &manifest.runs {
                self.add(&path.join(RUNS).join(&entry.run), Some(entry), study);
            }
            // Runs of an earlier plan stay in the tables.
            runs_in(&path.join(RUNS)).iter().for_each(|it| self.add(it, None, study));
            self.found[first..].iter_mut().for_each(|it| it.run_up = manifest.run_up);
        } else {
            let folders = match Standing::read(path)? {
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
            self.found.push(Found { study, ..found::read(folder, planned) });
        }
    }

    /// Sets the runs among each other. The results have those of `found`, in its order, and then
    /// the tables' rows.
    pub fn join(&mut self) -> Result<Results> {
        let mut results = Results::default();
        naming::arrange(&mut self.found, &mut results.notes);
        results.metrics = measured::add(&mut self.found, &mut results.notes);
        results.runs = self.found.iter().map(|it| it.run.clone()).collect();
        add_tables(&mut results, &self.tables)?;
        // Part of a study may lack its baseline.
        let names = || results.runs.iter().flat_map(|it| [&it.method, &it.family]);
        self.baseline.take_if(|name| !names().any(|it| it.to_lowercase() == name.to_lowercase()));
        Ok(results)
    }
}

/// The table that `path` holds, given its `bytes`.
pub fn table_in(path: &Path, bytes: &[u8]) -> Result<Results> {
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
