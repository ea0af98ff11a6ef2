//! One run's folder, read for its figures and its standing.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::results::{Run, SECONDS, Seed, Status};
use flatlab_shared::statistics::median;

use super::naming;
use crate::measuring::store::{self, Taken, Variant};
use crate::run::{Source, Standing};
use crate::study::record::{ArmFile, Entry};

/// A run, with what is needed to set it among the others.
#[derive(Default)]
pub struct Found {
    pub run: Run,
    /// The number of the study that planned it.
    pub study: Option<usize>,
    pub folder: PathBuf,
    /// Absent until it has started.
    pub standing: Option<Standing>,
    /// The measures of its final model, on its own data.
    pub taken: Vec<Taken>,
    /// Those that its study asked for.
    pub asked: Vec<Variant>,
    /// The flags with which its study measured it.
    pub measuring: Vec<String>,
    /// The training example that it goes without.
    pub left_out: Option<usize>,
    /// Its seed, which `run` has as text if it leaves an example out.
    pub seed: Option<Seed>,
    /// The epochs that its study's stability does not count.
    pub run_up: Option<usize>,
}

/// The run in `folder`. One that cannot be read has failed.
pub(super) fn read(folder: &Path, planned: Option<&Entry>) -> Found {
    let mut found = Found { folder: folder.into(), ..Found::default() };
    let (run, absolute) = (&mut found.run, std::path::absolute(folder).unwrap_or_default());
    run.label = absolute.file_name().map(|it| it.to_string_lossy().into_owned());
    run.status = Status::Pending;
    if let Some(entry) = planned {
        (run.method, run.family) = (entry.arm.clone(), entry.family.clone());
        (run.seed, run.settings) = (Some(Seed::Number(entry.seed)), entry.settings.clone());
    }
    if let Err(error) = fill(&mut found, folder) {
        (found.run.status, found.run.problem) = (Status::Failed, Some(format!("{error:#}")));
        found.run.metrics.clear();
    }
    naming::set_apart_if_leaving_out(&mut found);
    if found.run.method.is_empty() {
        found.run.method = found.run.label.clone().unwrap_or_default();
    }
    found
}

fn fill(found: &mut Found, folder: &Path) -> Result<()> {
    let run = &mut found.run;
    if let Some(file) = ArmFile::read(folder)? {
        if run.method.is_empty() {
            (run.method, run.family) = (file.arm, file.family);
        }
        (found.asked, found.measuring) = (file.measured, file.measuring);
        run.status = if file.error.is_some() { Status::Failed } else { run.status };
        run.problem = file.error;
    }
    let Some(standing) = Standing::read(folder)? else { return Ok(()) };
    let (config, recipe) = (&standing.config, &standing.config.recipe);
    if run.method.is_empty() {
        (run.method, run.family) = (recipe.method.clone(), recipe.method.clone());
    }
    (run.seed, run.settings) = (Some(Seed::Number(recipe.seed)), config.settings()?);
    match (standing.diverged_in, standing.epochs.last()) {
        (Some(epoch), _) => {
            (run.status, run.problem) = (Status::Diverged, Some(format!("in epoch {epoch}")))
        }
        (None, Some(last)) if standing.is_finished() => {
            run.status = Status::Finished;
            run.problem = run.problem.take().map(|it| format!("but could not be measured: {it}"));
            let figures = [
                ("train_accuracy", last.train_accuracy),
                // The first epoch may include compiling a GPU's kernels.
                (SECONDS, median(standing.epochs.iter().map(|it| it.seconds).collect())),
            ];
            let figures = last.test_scores().chain(figures);
            run.metrics = figures.map(|(name, value)| (name.into(), value)).collect();
            let saved = store::saved(folder);
            if saved.has_newer {
                let newer = "but has measures in a newer format, which need a newer flatlab";
                run.problem.get_or_insert(newer.into());
            }
            found.taken = saved.taken;
            if !found.taken.is_empty() {
                // If the weights were deleted, the measures that the study asked for show which they were.
                let asked = found.taken.iter().find(|it| found.asked.contains(&it.variant()));
                let digest = Source::read(folder).ok().map(|it| crate::weights::digest(&it.model));
                let digest = digest.or(asked.map(|it| it.request.subject.model_digest.clone()));
                found.taken.retain(|it| {
                    it.own_data && digest.as_ref() == Some(&it.request.subject.model_digest)
                });
            }
        }
        _ if run.status == Status::Failed => {}
        _ => {
            run.status = Status::Unfinished;
            run.problem =
                Some(format!("after {} of {} epochs", standing.epochs.len(), recipe.epochs));
        }
    }
    found.standing = Some(standing);
    Ok(())
}
