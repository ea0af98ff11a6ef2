//! How far the run in a folder has got. It is only read, so the run may be under way.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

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
}

impl StoredRun {
    /// `None` if no run has started there.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let Some(config) = Config::read(folder)? else { return Ok(None) };
        let path = folder.join(METRICS);
        let cannot_read = || format!("cannot read {}", path.display());
        let epochs = parse_if_present(&path, metrics::parse).or_refuse(cannot_read)?;
        let diverged_in = Divergence::read(folder).map(|it| it.epoch);
        let run = Self { config, epochs: epochs.unwrap_or_default(), diverged_in };
        let is_scored = run.epochs.last().is_some_and(|it| it.test_scores().count() == 3);
        if run.is_finished() && !is_scored {
            refuse!("{}: its last epoch lacks a test figure", cannot_read());
        }
        Ok(Some(run))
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
