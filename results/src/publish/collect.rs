//! From folders and files to the value inside a page.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use flatlab_shared::dynamics::Dynamics;

use super::observer::Observer;
use super::pace::Work;
use super::{evidence, logits, reproduce};
use crate::gather::anonymous;
use crate::gather::series::{of_runs, series_of_file};
use crate::gather::sources::{GivenTable, Sources};
use crate::gather::tables::table_in;
use crate::input;
use crate::page::{self, Report, is_page_or_json};
use crate::readers::{self, Contents, Hints};
use crate::refusal::OrRefuse;
use crate::stored::dynamics;

/// `None` for a page, or other JSON of flatlab's.
fn contents(bytes: &[u8], hints: &Hints) -> Option<Contents> {
    (!is_page_or_json(bytes)).then(|| Contents::of(bytes, hints))
}

fn limit(contents: Option<Contents>) -> u64 {
    let limits = [readers::MAX_TABLE_BYTES, readers::MAX_COLUMN_BYTES, readers::MAX_BYTES];
    contents.map_or(page::MAX_BYTES, |it| limits[it as usize])
}

/// All that `paths` hold, with no trace of where they lie.
pub fn collect(
    paths: &[PathBuf],
    baseline: Option<&str>,
    observer: &dyn Observer,
) -> Result<Report> {
    collect_with(paths, baseline, &Hints::default(), observer)
}

/// As [`collect`], with `hints` on how to read the tables of runs.
pub fn collect_with(
    paths: &[PathBuf],
    baseline: Option<&str>,
    hints: &Hints,
    observer: &dyn Observer,
) -> Result<Report> {
    collect_given(paths, &[], baseline, hints, observer)
}

/// As [`collect_with`], with some `tables` besides.
pub fn collect_given(
    paths: &[PathBuf],
    tables: &[GivenTable<'_>],
    baseline: Option<&str>,
    hints: &Hints,
    observer: &dyn Observer,
) -> Result<Report> {
    Ok(collect_all(paths, tables, baseline, hints, observer)?.0)
}

/// The report, and how far each run folder has got.
pub(super) fn collect_all(
    paths: &[PathBuf],
    tables: &[GivenTable<'_>],
    baseline: Option<&str>,
    hints: &Hints,
    observer: &dyn Observer,
) -> Result<(Report, Vec<Work>)> {
    let mut sources = Sources::of(&[], hints)?.with_tables(tables)?;
    let (mut saved, mut probed) = (Vec::new(), Vec::new());
    let sheet = Hints { sheet: hints.sheet.clone(), ..Hints::default() };
    let (mut names, mut loose) = (BTreeSet::new(), Dynamics::default());
    for path in paths {
        if path.is_dir() {
            sources.read(path)?;
        } else if sources.is_new(path) {
            let bytes = input::read_by_kind(path, |opening| limit(contents(opening, hints)))?;
            let name = anonymous::file_name(path, &mut names);
            match contents(&bytes, hints) {
                Some(Contents::Runs) => sources.tables.push((name, table_in(path, &bytes, hints)?)),
                Some(Contents::Series) => {
                    let series = series_of_file(path, &bytes, &sheet, None)?;
                    loose.append(vec![series].into());
                }
                Some(Contents::Logits) => {
                    probed.push(logits::read(path, &name, &bytes, &sheet, observer)?)
                }
                None => {
                    let cannot = || format!("cannot read {}", path.display());
                    match dynamics::parse(&bytes).or_refuse(cannot)? {
                        Some(it) => loose.append(it),
                        None => saved.push((name, Report::read(&bytes).or_refuse(cannot)?)),
                    }
                }
            }
        }
    }
    let mut whole = of_sources(&mut sources, baseline, observer)?;
    whole.dynamics.append(loose);
    logits::name_apart(&mut probed);
    logits::join_notes(&mut probed);
    probed.into_iter().for_each(|it| append(&mut whole, it));
    let is_alone = whole.runs.is_empty() && saved.len() == 1;
    for (name, mut earlier) in saved {
        // Like a table's, its runs are not tested against others, some of which may be the same.
        let groups = earlier.runs.iter_mut().map(|run| &mut run.group);
        for group in groups.chain(earlier.reproductions.iter_mut().map(|it| &mut it.group)) {
            if !is_alone {
                let page = group.entry("page".into()).or_default();
                *page = if page.is_empty() { name.clone() } else { format!("{page} in {name}") };
            }
        }
        append(&mut whole, earlier);
    }
    whole.baseline = baseline.map(String::from).or(whole.baseline);
    evidence::thin_out(&mut whole.runs);
    Ok((whole, sources.discovered.iter().chain(&sources.logged.runs).map(Work::of).collect()))
}

fn of_sources(
    sources: &mut Sources,
    baseline: Option<&str>,
    observer: &dyn Observer,
) -> Result<Report> {
    anonymous::forget_paths(sources);
    let mut report = Report::from(sources.join()?);
    if sources.discovered.iter().any(|it| it.left_out.is_some()) {
        // The baseline that is asked for may be among the runs of another file.
        let usual = |_| report.compare(sources.baseline.as_deref());
        let comparison = report.compare(baseline.or(sources.baseline.as_deref())).or_else(usual)?;
        report.dynamics = of_runs(&sources.discovered, &comparison, None).into();
    }
    let folders = sources.discovered.iter().chain(&sources.logged.runs);
    for (record, discovered) in report.runs.iter_mut().zip(folders) {
        evidence::add(record, discovered, observer);
    }
    report.reproductions = reproduce::commands(&sources.discovered, sources.baseline.as_deref())?;
    report.baseline.clone_from(&sources.baseline);
    Ok(report)
}

fn append(whole: &mut Report, mut part: Report) {
    part.metrics.retain(|it| !whole.metrics.contains(it));
    whole.baseline = whole.baseline.take().or(part.baseline);
    whole.metrics.extend(part.metrics);
    whole.notes.extend(part.notes);
    whole.inferred.extend(part.inferred);
    whole.reproductions.extend(part.reproductions);
    whole.runs.extend(part.runs);
    whole.dynamics.append(part.dynamics);
}
