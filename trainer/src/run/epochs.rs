//! The loop: step, evaluate, save, and stop cleanly when asked.

use std::time::{Duration, Instant};

use anyhow::Result;
use flatlab_results::runs::VALIDATION_SCORES;
use flatlab_results::stored::metrics::{CURVATURE_EXAMPLES, EpochMetrics};
use flatlab_shared::data::DeviceImages;
use flatlab_shared::metrics::{Logits, score};
use flatlab_shared::recipe::Recipe;
use flatlab_shared::tracking::Tracking;
use flatlab_shared::training::{Snapshot, Trainer};
use serde_json::Number;

use super::checkpoint::History;
use super::curvature::Curvature;
use super::folder::Folder;
use crate::device::Compute;
use crate::interrupt::Deferral;
use crate::interrupt::Interrupted;
use crate::predict;
use crate::progress::Progress;

/// Within a long epoch, `kill -9` loses at most this much work.
const SAVE_INTERVAL: Duration = Duration::from_secs(300);
/// For the progress bar: training on an image takes about as long as evaluating this many.
pub const TRAINING_COST: u64 = 3;

pub(super) struct Run<'a> {
    pub(super) folder: Folder,
    pub(super) recipe: Recipe,
    pub(super) tracking: Tracking,
    pub(super) compute: &'a Compute,
    pub(super) trainer: Trainer,
    pub(super) test: DeviceImages,
    pub(super) validation: Option<DeviceImages>,
    pub(super) curvature: Option<Curvature>,
    pub(super) history: History,
}

impl Run<'_> {
    /// Trains the epochs that remain, and returns the last: never the best, which would peek at the test set.
    pub(super) fn finish(mut self) -> Result<EpochMetrics> {
        let deferral = Deferral::begin();
        let (first, epochs) = (self.history.epochs.len(), self.recipe.epochs);
        if self.trainer.steps() == 0 {
            self.folder.write_checkpoint(&self.snapshot()?, &self.history)?;
        } else if self.trainer.steps() == self.steps_before(first) {
            // The last process may have died between its checkpoint and these files.
            self.folder.publish(&self.snapshot()?, &self.history)?;
        }
        let work = |steps: u64, finished: usize| {
            let evaluations = self.tracking.tests_in(0..finished, epochs);
            let images: usize = self.scored().map(|images| images.labels().len()).sum();
            steps * self.step_work() + (evaluations * images) as u64
        };
        let mut progress = Progress::new(
            "",
            work(self.trainer.steps(), first),
            work(self.steps_before(epochs), epochs),
        );
        for epoch in first..epochs {
            let label = format!("epoch {epoch} ({}/{epochs})", epoch + 1);
            progress.set_label(&label);
            let snapshot = self.train_epoch(epoch, &deferral, &mut progress)?;
            let is_tested = self.tracking.tests_after(epoch, epochs);
            let due = self.scored().filter(|_| is_tested);
            let logits =
                due.map(|images| self.evaluate(&snapshot, images, &deferral, &mut progress));
            let logits = logits.collect::<Result<Vec<_>>>()?;
            let metrics = self.record(epoch, &snapshot, &logits, &deferral)?;
            let time_left = progress.time_left().map(|left| format!(" | {left}"));
            progress.line(format!("{label}: {metrics}{}", time_left.unwrap_or_default()));
            if let Some(diagnostics) = metrics.diagnostics_line() {
                progress.line(format!("  {diagnostics}"));
            }
        }
        self.folder.drop_spare();
        Ok(self.history.epochs.pop().expect("a recipe has at least one epoch"))
    }

    /// The test images, and then any that are held out.
    fn scored(&self) -> impl Iterator<Item = &DeviceImages> {
        [&self.test].into_iter().chain(&self.validation)
    }

    fn steps_before(&self, epoch: usize) -> u64 {
        epoch as u64 * self.trainer.steps_per_epoch()
    }

    fn step_work(&self) -> u64 {
        TRAINING_COST * self.recipe.batch_size as u64
    }

    /// Steps to the end of `epoch`, in stretches with a checkpoint between them.
    fn train_epoch(
        &mut self,
        epoch: usize,
        deferral: &Deferral,
        progress: &mut Progress,
    ) -> Result<Snapshot> {
        let end = self.steps_before(epoch + 1);
        loop {
            let (start, before) = (Instant::now(), self.trainer.steps());
            while self.trainer.steps() < end
                && start.elapsed() < SAVE_INTERVAL
                && !deferral.requested()
            {
                self.trainer.step();
                progress.advance(self.step_work());
            }
            self.compute.device.sync()?;
            // Without a step the checkpoint must not change: a Slurm task takes that for progress.
            if self.trainer.steps() > before {
                self.history.seconds += start.elapsed().as_secs_f64();
            }
            let snapshot = self.snapshot()?;
            if deferral.requested() {
                return Err(self.save_and_stop(&snapshot));
            }
            if snapshot.steps >= end {
                return Ok(snapshot);
            }
            self.folder.write_checkpoint(&snapshot, &self.history)?;
        }
    }

    /// The trainer's state, unless it has diverged.
    fn snapshot(&self) -> Result<Snapshot> {
        let snapshot = pollster::block_on(self.trainer.snapshot())?;
        if snapshot.has_diverged() {
            return Err(self.folder.diverged(self.history.epochs.len()));
        }
        Ok(snapshot)
    }

    fn save_and_stop(&self, snapshot: &Snapshot) -> anyhow::Error {
        let saved = self.folder.write_checkpoint(snapshot, &self.history);
        saved.err().unwrap_or_else(|| {
            let (path, steps) = (self.folder.path().display(), snapshot.steps);
            Interrupted(format!("saved {path} after {steps} steps; the same command resumes"))
                .into()
        })
    }

    /// The logits of the weights as they will be saved, exactly as `eval` would find them.
    fn evaluate(
        &self,
        snapshot: &Snapshot,
        images: &DeviceImages,
        deferral: &Deferral,
        progress: &mut Progress,
    ) -> Result<Logits> {
        let model = snapshot.to_model()?;
        predict::logits_with(&model, images, |size| {
            progress.advance(size);
            if deferral.requested() { Err(self.save_and_stop(snapshot)) } else { Ok(()) }
        })
    }

    /// Commits a finished epoch. It has `logits` for all the [scored](Self::scored) images, or for none.
    fn record(
        &mut self,
        epoch: usize,
        snapshot: &Snapshot,
        logits: &[Logits],
        deferral: &Deferral,
    ) -> Result<EpochMetrics> {
        let scores =
            logits.iter().zip(self.scored()).map(|(logits, images)| score(logits, images.labels()));
        let scores = scores.collect::<Result<Vec<_>, _>>()?;
        if scores.iter().any(|it| !it.nll.is_finite()) {
            return Err(self.folder.diverged(epoch));
        }
        let mut figures = snapshot.figures();
        let held_out = scores.get(1).into_iter().flat_map(|it| [it.accuracy, it.nll, it.ece]);
        figures.extend(VALIDATION_SCORES.map(String::from).into_iter().zip(held_out));
        let (scores, logits) = (scores.first(), logits.first());
        let is_due = self.tracking.finds_curvature_after(epoch, self.recipe.epochs);
        if let Some(curvature) = self.curvature.as_ref().filter(|_| is_due) {
            figures.extend(curvature.figures(snapshot, epoch, deferral)?);
            if deferral.requested() {
                return Err(self.save_and_stop(snapshot));
            }
        }
        let mut take = |name: &str| figures.remove(name).expect("every step reports it");
        let (train_loss, train_accuracy) = (take("train_loss"), take("train_accuracy"));
        let number = |(name, value): (String, f64)| match name.as_str() {
            "skipped_steps" | CURVATURE_EXAMPLES => Some((name, Number::from(value as u64))),
            _ => Some((name, Number::from_f64(value)?)),
        };
        let memory = self.compute.memory_figures()?.into_iter();
        let memory = memory.map(|(name, bytes)| (name.into(), bytes.into()));
        let metrics = EpochMetrics {
            epoch,
            lr: self.recipe.lr_at(epoch),
            train_loss,
            train_accuracy,
            test_accuracy: scores.map(|it| it.accuracy),
            test_nll: scores.map(|it| it.nll),
            test_ece: scores.map(|it| it.ece),
            seconds: std::mem::take(&mut self.history.seconds),
            diagnostics: figures.into_iter().filter_map(number).chain(memory).collect(),
        };
        if let Some(logits) = logits.filter(|_| epoch + 1 == self.recipe.epochs) {
            // Before the checkpoint, so that no finished run lacks them.
            self.folder.write_predictions(logits, self.test.labels())?;
        }
        self.history.epochs.push(metrics.clone());
        self.folder.write_checkpoint(snapshot, &self.history)?;
        self.folder.publish(snapshot, &self.history)?;
        Ok(metrics)
    }
}
