//! From folders and files to one result page.

mod anonymous;
mod evidence;
pub mod live;
mod logits;
mod reproduce;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::files::{self, Hints};
use flatlab_results::report::{self, Report, is_page, is_page_or_json};
use flatlab_results::results::{MAX_TABLE_BYTES, Results, compare, is_table};
use flatlab_shared::dynamics::{Dynamics, Series};

use crate::dynamics::{self, series};
use crate::failure::{OrRefuse, refuse};
use crate::results::gather::{Gathered, table_in};
use crate::{atomic, input, site};

/// A page's name within a study's folder, and by default.
pub const PAGE: &str = "report.html";

#[derive(Clone, Copy)]
enum Kind {
    Saved,
    Table,
    Series,
    Logits,
}

impl Kind {
    fn of(bytes: &[u8]) -> Self {
        match (is_page_or_json(bytes), is_table(bytes)) {
            (true, _) => Self::Saved,
            (_, true) => Self::Table,
            _ if files::names_runs(bytes) => Self::Series,
            _ => Self::Logits,
        }
    }

    fn limit(self) -> u64 {
        [report::MAX_BYTES, MAX_TABLE_BYTES, files::MAX_COLUMN_BYTES, files::MAX_BYTES]
            [self as usize]
    }
}

/// All that `paths` hold, with no trace of where they lie.
pub fn collect(paths: &[PathBuf], baseline: Option<&str>) -> Result<Report> {
    let (mut gathered, mut saved, mut probed) = (Gathered::default(), Vec::new(), Vec::new());
    let (mut names, mut loose) = (BTreeSet::new(), Dynamics::default());
    for path in paths {
        if path.is_dir() {
            gathered.read(path)?;
        } else if gathered.is_new(path) {
            let bytes = input::read_by_kind(path, |opening| Kind::of(opening).limit())?;
            let name = anonymous::file_name(path, &mut names);
            match Kind::of(&bytes) {
                Kind::Table => gathered.tables.push((name, table_in(path, &bytes)?)),
                Kind::Series => {
                    loose.append(
                        vec![series::of_file(path, &bytes, &Hints::default(), None)?].into(),
                    );
                }
                Kind::Logits => probed.push(logits::read(path, &name, &bytes)?),
                Kind::Saved => {
                    let cannot = || format!("cannot read {}", path.display());
                    match dynamics::saved::read(&bytes).or_refuse(cannot)? {
                        Some(it) => loose.append(it),
                        None => saved.push((name, Report::read(&bytes).or_refuse(cannot)?)),
                    }
                }
            }
        }
    }
    let mut whole = of_gathered(gathered, baseline)?;
    whole.dynamics.append(loose);
    logits::name_apart(&mut probed);
    probed.into_iter().for_each(|it| append(&mut whole, it));
    let is_alone = whole.runs.is_empty() && saved.len() == 1;
    for (name, mut it) in saved {
        // Like a table's, its runs are not tested against others, some of which may be the same.
        let groups = it.runs.iter_mut().map(|run| &mut run.group);
        for group in groups.chain(it.reproductions.iter_mut().map(|it| &mut it.group)) {
            if !is_alone {
                let page = group.entry("page".into()).or_default();
                *page = if page.is_empty() { name.clone() } else { format!("{page} in {name}") };
            }
        }
        append(&mut whole, it);
    }
    whole.baseline = baseline.map(String::from).or(whole.baseline);
    evidence::thin_out(&mut whole.runs);
    Ok(whole)
}

/// The loss series of the leave-one-out runs in `folders`, under the names that a page gives them.
pub fn series_in(
    folders: &[PathBuf],
    baseline: Option<&str>,
    run_up: Option<usize>,
) -> Result<Vec<Series>> {
    let mut gathered = Gathered::default();
    folders.iter().try_for_each(|it| gathered.read(it))?;
    anonymous::forget_paths(&mut gathered);
    let comparison = compare(&gathered.join()?, baseline.or(gathered.baseline.as_deref()))?;
    Ok(series::of_runs(&gathered.found, &comparison, run_up))
}

fn of_gathered(mut gathered: Gathered, baseline: Option<&str>) -> Result<Report> {
    anonymous::forget_paths(&mut gathered);
    let results: Results = gathered.join()?;
    let mut report = Report::from(results);
    if gathered.found.iter().any(|it| it.left_out.is_some()) {
        // The baseline that is asked for may be among the runs of another file.
        let usual = |_| report.compare(gathered.baseline.as_deref());
        let comparison =
            report.compare(baseline.or(gathered.baseline.as_deref())).or_else(usual)?;
        report.dynamics = series::of_runs(&gathered.found, &comparison, None).into();
    }
    report.runs.iter_mut().zip(&gathered.found).for_each(|(run, found)| evidence::add(run, found));
    report.reproductions = reproduce::commands(&gathered.found, gathered.baseline.as_deref())?;
    report.baseline = gathered.baseline;
    Ok(report)
}

fn append(whole: &mut Report, mut part: Report) {
    part.metrics.retain(|it| !whole.metrics.contains(it));
    whole.baseline = whole.baseline.take().or(part.baseline);
    whole.metrics.extend(part.metrics);
    whole.notes.extend(part.notes);
    whole.reproductions.extend(part.reproductions);
    whole.runs.extend(part.runs);
    whole.dynamics.append(part.dynamics);
}

fn page_of(report: &Report, feed: Option<&str>) -> Result<String> {
    Ok(report.to_page(&site::bundle::template()?, feed)?)
}

/// Returns the page's size.
pub fn save(report: &Report, path: &Path) -> Result<usize> {
    let page = page_of(report, None)?;
    atomic::write(path, page.as_bytes()).map(|()| page.len())
}

/// Refuses to replace a file that nobody named, unless flatlab wrote it.
pub fn check_ours(path: &Path) -> Result<()> {
    if path.exists() && !input::read_up_to(path, report::MAX_BYTES).is_ok_and(|it| is_page(&it)) {
        refuse!(
            "{} is not flatlab's, and the page would overwrite it\n  `flatlab report --out` names another file.",
            path.display()
        );
    }
    Ok(())
}
