//! One run's folder, read for its figures and its status.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_shared::statistics::median;

use crate::runs::{Run, SECONDS, Seed, Status};
use crate::stored::config::LEAVE_OUT;
use crate::stored::layout::MODEL;
use crate::stored::measures::{Measurement, SavedMeasures, Variant};
use crate::stored::run::StoredRun;
use crate::stored::study::{ArmFile, Entry};
use crate::stored::weights;

const LEAVE_ONE_OUT: &str = "leave-one-out";

/// A run, with what is needed to set it among the others.
#[derive(Default)]
pub(crate) struct DiscoveredRun {
    pub(crate) run: Run,
    /// The number of the study that planned it.
    pub(crate) study: Option<usize>,
    pub(crate) folder: PathBuf,
    /// Absent until it has started.
    pub(crate) stored: Option<StoredRun>,
    /// The measures of its final model, on its own data.
    pub(crate) measurements: Vec<Measurement>,
    /// Those that its study asked for.
    pub(crate) asked: Vec<Variant>,
    /// The flags with which its study measured it.
    pub(crate) measuring: Vec<String>,
    /// The training example that it goes without.
    pub(crate) left_out: Option<usize>,
    /// Its seed, which `run` has as text if it leaves an example out.
    pub(crate) seed: Option<Seed>,
    /// The epochs that its study's stability does not count.
    pub(crate) run_up: Option<usize>,
}

/// The run in `folder`. One that cannot be read has failed.
pub(super) fn read(folder: &Path, planned: Option<&Entry>) -> DiscoveredRun {
    let mut discovered = DiscoveredRun { folder: folder.into(), ..DiscoveredRun::default() };
    let (run, absolute) = (&mut discovered.run, std::path::absolute(folder).unwrap_or_default());
    run.label = absolute.file_name().map(|it| it.to_string_lossy().into_owned());
    run.status = Status::Pending;
    if let Some(entry) = planned {
        (run.method, run.family) = (entry.arm.clone(), entry.family.clone());
        (run.seed, run.settings) = (Some(Seed::Number(entry.seed)), entry.settings.clone());
    }
    if let Err(error) = fill(&mut discovered, folder) {
        (discovered.run.status, discovered.run.problem) =
            (Status::Failed, Some(format!("{error:#}")));
        discovered.run.metrics.clear();
    }
    set_apart_if_leaving_out(&mut discovered);
    if discovered.run.method.is_empty() {
        discovered.run.method = discovered.run.label.clone().unwrap_or_default();
    }
    discovered
}

fn fill(discovered: &mut DiscoveredRun, folder: &Path) -> Result<()> {
    let run = &mut discovered.run;
    if let Some(file) = ArmFile::read(folder)? {
        if run.method.is_empty() {
            (run.method, run.family) = (file.arm, file.family);
        }
        (discovered.asked, discovered.measuring) = (file.measured, file.measuring);
        run.status = if file.error.is_some() { Status::Failed } else { run.status };
        run.problem = file.error;
    }
    let Some(stored) = StoredRun::read(folder)? else { return Ok(()) };
    let (config, recipe) = (&stored.config, &stored.config.recipe);
    if run.method.is_empty() {
        (run.method, run.family) = (recipe.method.clone(), recipe.method.clone());
    }
    (run.seed, run.settings) = (Some(Seed::Number(recipe.seed)), config.settings()?);
    match (stored.diverged_in, stored.epochs.last()) {
        (Some(epoch), _) => {
            (run.status, run.problem) = (Status::Diverged, Some(format!("in epoch {epoch}")))
        }
        (None, Some(last)) if stored.is_finished() => {
            run.status = Status::Finished;
            run.problem = run.problem.take().map(|it| format!("but could not be measured: {it}"));
            let figures = [
                ("train_accuracy", last.train_accuracy),
                // The first epoch may include compiling a GPU's kernels.
                (SECONDS, median(stored.epochs.iter().map(|it| it.seconds).collect())),
            ];
            let figures = last.test_scores().chain(figures);
            run.metrics = figures.map(|(name, value)| (name.into(), value)).collect();
            let saved = SavedMeasures::read(folder);
            if saved.has_newer {
                let newer = "but has measures in a newer format, which need a newer flatlab";
                run.problem.get_or_insert(newer.into());
            }
            discovered.measurements = saved.measurements;
            if !discovered.measurements.is_empty() {
                // If the weights were deleted, the measures that the study asked for show which they were.
                let asked = discovered
                    .measurements
                    .iter()
                    .find(|it| discovered.asked.contains(&it.variant()));
                let digest = model_digest(folder)
                    .or(asked.map(|it| it.request.subject.model_digest.clone()));
                discovered.measurements.retain(|it| {
                    it.own_data && digest.as_ref() == Some(&it.request.subject.model_digest)
                });
            }
        }
        _ if run.status == Status::Failed => {}
        _ => {
            run.status = Status::Unfinished;
            run.problem =
                Some(format!("after {} of {} epochs", stored.epochs.len(), recipe.epochs));
        }
    }
    discovered.stored = Some(stored);
    Ok(())
}

/// A run that leaves out an example is one of an arm's runs, and pairs by that example. Such runs
/// vary far less than seeds may, so those of each seed are a group of their own.
fn set_apart_if_leaving_out(DiscoveredRun { run, left_out, seed, .. }: &mut DiscoveredRun) {
    seed.clone_from(&run.seed);
    *left_out = run.settings.remove(LEAVE_OUT).and_then(|it| it.parse().ok());
    if let (Some(example), Some(seed)) = (left_out, &mut run.seed) {
        run.group.insert(LEAVE_ONE_OUT.into(), format!("from seed {seed}"));
        *seed = Seed::Text(format!("{seed} without {example}"));
    }
}

/// That of the run's final weights, unless they are missing or damaged.
fn model_digest(folder: &Path) -> Option<String> {
    let tensors = weights::decode(&fs::read(folder.join(MODEL)).ok()?).ok()?;
    Some(weights::digest(&tensors))
}
