//! One run, as a page holds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::evidence::{Draws, Origin, Passage, Scan};
use super::predictions::Predictions;
use crate::figures::spectrum::Hessian;
use crate::runs::{Group, Log, Run, Seed, Status, which};

/// A [`Run`], with the evidence behind its figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// See [`Run::group`].
    pub group: Group,
    /// See [`Run::method`].
    pub method: String,
    /// See [`Run::family`].
    pub family: String,
    /// See [`Run::settings`].
    pub settings: BTreeMap<String, String>,
    /// See [`Run::seed`].
    pub seed: Option<Seed>,
    /// See [`Run::label`].
    pub run: Option<String>,
    /// See [`Run::status`].
    pub status: Status,
    /// See [`Run::problem`].
    pub problem: Option<String>,
    /// See [`Run::metrics`].
    pub metrics: BTreeMap<String, f64>,
    /// See [`Run::log`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<Log>,
    /// See [`Run::images`].
    #[serde(skip_serializing_if = "are_unknown")]
    pub images: [Option<usize>; 2],
    /// See [`Run::select`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub select: Option<String>,
    /// Where it ran: once, and again for each change while it resumed.
    pub origins: Vec<Origin>,
    /// The epochs from one value of a curve to the next, if that is not 1.
    pub stride: Option<u32>,
    /// Each figure's values through training.
    pub curves: BTreeMap<String, Vec<Option<f32>>>,
    /// What its final model makes of the test split.
    pub predictions: Predictions,
    /// Its measures of sharpness.
    pub draws: Vec<Draws>,
    /// Its slices of the loss.
    pub scans: Vec<Scan>,
    /// Its Hessian's spectra.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spectra: Vec<Hessian>,
    /// The loss between it and other models.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Passage>,
}

fn are_unknown(images: &[Option<usize>; 2]) -> bool {
    *images == [None; 2]
}

impl From<Run> for Record {
    fn from(run: Run) -> Self {
        let Run { group, method, family, settings, seed, status, problem, metrics, log, .. } = run;
        let rest =
            Self { run: run.label, images: run.images, select: run.select, ..Self::default() };
        Self { group, method, family, settings, seed, status, problem, metrics, log, ..rest }
    }
}

impl Record {
    pub(super) fn to_run(&self) -> Run {
        Run {
            group: self.group.clone(),
            method: self.method.clone(),
            family: self.family.clone(),
            settings: self.settings.clone(),
            seed: self.seed.clone(),
            label: self.run.clone(),
            status: self.status,
            problem: self.problem.clone(),
            metrics: self.metrics.clone(),
            log: self.log.clone(),
            images: self.images,
            select: self.select.clone(),
        }
    }

    /// What tells it from the other runs of its arm, such as `seed 3`.
    pub fn which(&self) -> String {
        which(self.seed.as_ref(), self.run.as_ref())
    }

    /// Its figure of that name, if it has finished.
    pub fn value(&self, metric: &str) -> Option<f64> {
        self.metrics.get(metric).copied().filter(|_| self.status == Status::Finished)
    }
}
