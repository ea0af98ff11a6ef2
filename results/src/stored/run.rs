//! How far the run in a folder has got. It is only read, so the run may be under way.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::checkpoint::{Checkpoint, Header};
use super::config::Config;
use super::layout::{DIVERGED, METRICS};
use super::metrics::{self, EpochMetrics};
use crate::input::parse_if_present;
use crate::refusal::{OrRefuse, refuse};

/// A run as its folder has it.
pub struct StoredRun {
    /// Its settings.
    pub config: Config,
    /// The epochs that it has finished.
    pub epochs: Vec<EpochMetrics>,
    /// The epoch in which it diverged, if it did.
    pub diverged_in: Option<usize>,
    /// How its file of metrics stands to its checkpoint, from which `epochs` come if the two differ.
    pub metrics: Agreement,
}

/// How a run's file of metrics stands to its checkpoint.
#[derive(Clone, Copy, PartialEq)]
pub enum Agreement {
    /// They agree, or there is no sound checkpoint.
    Undisputed,
    /// One has epochs that the other lacks, as it has between the writing of the two.
    Lagging,
    /// The file has been changed.
    Damaged,
}

impl StoredRun {
    /// `None` if no run has started there.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let Some(config) = Config::read(folder)? else { return Ok(None) };
        let path = folder.join(METRICS);
        let cannot_read = || format!("cannot read {}", path.display());
        let written = parse_if_present(&path, metrics::parse).map(Option::unwrap_or_default);
        let is_written = |epochs: &[EpochMetrics]| written.as_ref().is_ok_and(|it| it == epochs);
        let header = Header::read(folder).filter(|it| !is_written(&it.history.epochs));
        let kept = header.and_then(|_| Checkpoint::read(folder)).map(|it| it.history.epochs);
        let (epochs, metrics) = match (kept, written) {
            (None, written) => (written.or_refuse(cannot_read)?, Agreement::Undisputed),
            (Some(kept), Ok(written)) if kept.iter().zip(&written).all(|(a, b)| a == b) => {
                (kept, Agreement::Lagging)
            }
            (Some(kept), _) => (kept, Agreement::Damaged),
        };
        let diverged_in = Divergence::read(folder).map(|it| it.epoch);
        let run = Self { config, epochs, diverged_in, metrics };
        let is_scored = run.epochs.last().is_some_and(|it| it.test_scores().count() == 3);
        if run.is_finished() && !is_scored {
            refuse!("{}: its last epoch lacks a test figure", cannot_read());
        }
        Ok(Some(run))
    }

    /// Whether its file of metrics is wrong in a way that training on would not mend.
    pub fn has_wrong_metrics(&self) -> bool {
        self.metrics == Agreement::Damaged
            || (self.metrics == Agreement::Lagging && self.is_finished())
    }

    /// Whether it has trained all its epochs.
    pub fn is_finished(&self) -> bool {
        self.epochs.len() >= self.config.recipe.epochs && !self.epochs.is_empty()
    }
}

/// What [`DIVERGED`] holds, as JSON.
#[derive(Serialize, Deserialize)]
pub struct Divergence {
    /// Counted from 0.
    pub epoch: usize,
}

impl Divergence {
    /// `None` unless the run in `folder` diverged.
    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(DIVERGED)).ok()?).ok()
    }
}
