//! Carries a study out on this machine, and saves its tables and its page.

use std::path::{Path, PathBuf};
use std::slice;

use anyhow::Result;
use flatlab_results::comparison::Comparison;
use flatlab_results::render::{Block, dynamics};
use flatlab_results::stored::layout::PAGE;
use flatlab_results::{gather, publish};

use super::plan::{Plan, Shard};
use super::record::Record;
use super::{pool, slots};
use crate::progress::Stderr;
use crate::site::bundle::template;
use crate::{console, lock};

/// What a study has found so far.
pub struct Findings {
    /// Its methods against the baseline.
    pub comparison: Comparison,
    /// The stability of its leave-one-out runs, if it has any.
    pub stability: Option<Vec<Block>>,
    /// Where its page is, if that could be saved.
    pub page: Option<PathBuf>,
    /// Whether every run has come to an end that another attempt would not change.
    pub is_settled: bool,
}

/// Does what remains of `shard`, so many `jobs` at a time, and then writes the `page`. Each run is a
/// process of `program`, which is `flatlab`.
pub fn carry_out(
    plan: &Plan,
    shard: Option<Shard>,
    jobs: usize,
    program: &Path,
    page: &Path,
) -> Result<Findings> {
    let (remaining, out) = (plan.remaining(shard), &plan.out);
    let slots =
        if remaining.is_empty() { Vec::new() } else { slots::prepare(plan, &remaining, jobs)?.1 };
    Record::prepare(plan, &remaining, page)?.write()?;
    let all = plan.share(shard).len();
    console::note(format!("{} of {all} runs to do, in {}", remaining.len(), out.display()));
    pool::run(plan, &remaining, &slots, program)?;

    let _turn = lock::take_turn(out)?;
    let comparison = gather::compare(slice::from_ref(out), None)?;
    or_warn(publish::save_tables(&comparison, out), "the tables are not saved");
    let mut stability = None;
    if plan.runs.iter().any(|run| run.outline.config.recipe.leave_out.is_some()) {
        let series = gather::series_in(slice::from_ref(out), None, None)?;
        stability = or_warn(dynamics::blocks(&series.into()), "the stability is not shown");
    }
    let page = or_warn(save_page(out, page), "the page is not saved").map(|()| page.to_owned());
    page.iter().for_each(|page| console::note(format!("saved {}", page.display())));
    let is_settled = remaining.iter().all(|run| plan.is_settled(run));
    Ok(Findings { comparison, stability, page, is_settled })
}

/// Writes the tables and the page in a study's `folder` again, from its runs as they are now.
pub fn refresh(folder: &Path) -> Result<()> {
    let _turn = lock::take_turn(folder)?;
    publish::save_tables(&gather::compare(&[folder.into()], None)?, folder)?;
    save_page(folder, &folder.join(PAGE))
}

/// What follows from the runs can be made again, so its failure must not cost the result.
fn or_warn<T>(outcome: Result<T, impl std::fmt::Display>, loss: &str) -> Option<T> {
    outcome.inspect_err(|cause| console::note(format!("warning: {loss}: {cause:#}"))).ok()
}

fn save_page(study: &Path, page: &Path) -> Result<()> {
    let report = publish::collect(&[study.into()], None, &Stderr)?;
    publish::save_page(&report, &template()?, page).map(drop)
}
