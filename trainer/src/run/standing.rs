//! How far the run in a folder has got. It is only read, so the run may be under way.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::Result;

use super::EpochMetrics;
use super::config::Config;
use super::folder::{self, CONFIG, METRICS};
use crate::failure::{OrRefuse, refuse};

pub struct Standing {
    pub config: Config,
    pub epochs: Vec<EpochMetrics>,
    pub diverged_in: Option<usize>,
}

impl Standing {
    /// `None` if no run has started there.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let Some(config) = Config::read(&folder.join(CONFIG))? else { return Ok(None) };
        let path = folder.join(METRICS);
        let cannot_read = || format!("cannot read {}", path.display());
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.or_refuse(cannot_read)?,
        };
        let epochs = serde_json::Deserializer::from_str(&text).into_iter();
        let epochs = epochs.collect::<Result<_, _>>().or_refuse(cannot_read)?;
        let standing = Self { config, epochs, diverged_in: folder::diverged_in(folder) };
        let is_scored = standing.epochs.last().is_some_and(|it| it.test_scores().count() == 3);
        if standing.is_finished() && !is_scored {
            refuse!("{}: its last epoch lacks a test figure", cannot_read());
        }
        Ok(Some(standing))
    }

    pub fn is_finished(&self) -> bool {
        self.epochs.len() >= self.config.recipe.epochs && !self.epochs.is_empty()
    }
}
