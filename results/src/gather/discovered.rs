//! One run's folder, read for its figures and its status.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_shared::statistics::median;

use crate::comparison::seed_without;
use crate::runs::{Run, SECONDS, Seed, Status};
use crate::stored::config::LEAVE_OUT;
use crate::stored::evaluations::Evaluation;
use crate::stored::logged::LoggedRun;
use crate::stored::measures::{Measurement, SavedMeasures, Variant};
use crate::stored::metrics::EpochMetrics;
use crate::stored::model::StoredModel;
use crate::stored::run::StoredRun;
use crate::stored::study::{ArmFile, Entry};

pub(super) const LEAVE_ONE_OUT: &str = "leave-one-out";

/// A run, with what is needed to set it among the others.
#[derive(Default)]
pub(crate) struct DiscoveredRun {
    pub(crate) run: Run,
    /// The number of the study that planned it.
    pub(crate) study: Option<usize>,
    pub(crate) folder: PathBuf,
    /// Absent until it has started.
    pub(crate) stored: Option<StoredRun>,
    /// In place of that, if a user's own loop logged it.
    pub(crate) logged: Option<LoggedRun>,
    /// The measures of its final model, on its own data.
    pub(crate) measurements: Vec<Measurement>,
    /// Its final model's scores on other data.
    pub(crate) evaluations: Vec<Evaluation>,
    /// The measures that its study asked for.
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

impl DiscoveredRun {
    /// The run in `folder`. One that cannot be read has failed.
    pub(super) fn read(folder: &Path, planned: Option<&Entry>) -> Self {
        let absolute = std::path::absolute(folder).unwrap_or_default();
        let label = absolute.file_name().map(|it| it.to_string_lossy().into_owned());
        let mut run = Run { label, status: Status::Pending, ..Run::default() };
        if let Some(entry) = planned {
            (run.method, run.family) = (entry.arm.clone(), entry.family.clone());
            (run.seed, run.settings) = (Some(Seed::Number(entry.seed)), entry.settings.clone());
        }
        let mut this = Self { run, folder: folder.into(), ..Self::default() };
        if let Err(error) = this.read_arm().and_then(|()| this.read_training()) {
            (this.run.status, this.run.problem) = (Status::Failed, Some(format!("{error:#}")));
        }
        this.set_apart_if_leaving_out();
        if this.run.method.is_empty() {
            this.run.method = this.run.label.clone().unwrap_or_default();
        }
        this
    }

    fn read_arm(&mut self) -> Result<()> {
        let Some(file) = ArmFile::read(&self.folder)? else { return Ok(()) };
        let run = &mut self.run;
        if run.method.is_empty() {
            (run.method, run.family) = (file.arm, file.family);
        }
        (self.asked, self.measuring) = (file.measured, file.measuring);
        run.status = if file.error.is_some() { Status::Failed } else { run.status };
        run.problem = file.error;
        Ok(())
    }

    fn read_training(&mut self) -> Result<()> {
        let Some(stored) = StoredRun::read(&self.folder)? else { return Ok(()) };
        let (run, recipe) = (&mut self.run, &stored.config.recipe);
        if run.method.is_empty() {
            (run.method, run.family) = (recipe.method.clone(), recipe.method.clone());
        }
        (run.seed, run.settings) = (Some(Seed::Number(recipe.seed)), stored.config.settings()?);
        let model = StoredModel::read(&self.folder, &stored);
        match (stored.diverged_in, stored.epochs.last()) {
            (Some(epoch), _) => {
                (run.status, run.problem) = (Status::Diverged, Some(format!("in epoch {epoch}")));
            }
            (None, Some(last)) if stored.is_finished() => {
                run.status = Status::Finished;
                run.problem =
                    run.problem.take().map(|it| format!("but could not be measured: {it}"));
                run.metrics = final_metrics(last, &stored.epochs);
                self.read_measures(model.digest.as_ref());
                self.read_evaluations(model.digest.as_ref());
            }
            _ if run.status == Status::Failed => {}
            _ => {
                let progress = format!("after {} of {} epochs", stored.epochs.len(), recipe.epochs);
                (run.status, run.problem) = (Status::Unfinished, Some(progress));
            }
        }
        model.damage(&stored).iter().for_each(|damage| self.add_problem(damage));
        self.stored = Some(stored);
        Ok(())
    }

    /// Keeps those of the final model, which has this `digest`.
    fn read_measures(&mut self, digest: Option<&String>) {
        let SavedMeasures { mut measurements, has_newer, has_damaged } =
            SavedMeasures::read(&self.folder);
        if has_newer {
            self.add_problem("has measures in a newer format, which need a newer flatlab");
        }
        if has_damaged {
            self.add_problem("a file in its measures folder is damaged, and is left out");
        }
        measurements.retain(|it| it.own_data);
        let has_any = !measurements.is_empty();
        measurements.retain(|it| digest == Some(&it.request.subject.model_digest));
        if has_any && measurements.is_empty() {
            self.add_problem("its measures are left out, as no saved weights match them");
        }
        self.measurements = measurements;
    }

    fn read_evaluations(&mut self, digest: Option<&String>) {
        for evaluation in Evaluation::read_all(&self.folder) {
            match evaluation {
                Some(it) if digest == Some(&it.subject.model_digest) => self.evaluations.push(it),
                Some(Evaluation { name, .. }) => {
                    self.add_problem(&format!("its `{name}` scores are left out, as no saved weights match them"));
                }
                None => self.add_problem("a file in its evaluations folder is damaged or in a newer format, and is left out"),
            }
        }
    }

    /// Only the first line of a problem is shown, so `clause` joins that.
    pub(super) fn add_problem(&mut self, clause: &str) {
        let earlier = self.run.problem.as_ref().and_then(|problem| problem.lines().next());
        self.run.problem = Some(match earlier {
            Some(earlier) => format!("{earlier}; {clause}"),
            None => format!("but {clause}"),
        });
    }

    /// A run that leaves out an example is one of its arm's, and is never pooled with ordinary runs.
    fn set_apart_if_leaving_out(&mut self) {
        let run = &mut self.run;
        self.seed.clone_from(&run.seed);
        self.left_out = run.settings.remove(LEAVE_OUT).and_then(|it| it.parse().ok());
        if let (Some(example), Some(seed)) = (self.left_out, &mut run.seed) {
            run.group.insert(LEAVE_ONE_OUT.into(), format!("from seed {seed}"));
            *seed = seed_without(seed, example);
        }
    }
}

/// The scores of the `last` of `epochs`, and the time that one takes.
fn final_metrics(last: &EpochMetrics, epochs: &[EpochMetrics]) -> BTreeMap<String, f64> {
    // The first epoch may include compiling a GPU's kernels.
    let seconds = median(epochs.iter().map(|it| it.seconds).collect());
    let others = [("train_accuracy", last.train_accuracy), (SECONDS, seconds)];
    let scores = last.test_scores().chain(last.validation_scores());
    scores.chain(others).map(|(name, value)| (name.into(), value)).collect()
}
