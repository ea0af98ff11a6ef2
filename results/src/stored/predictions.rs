//! `predictions.json`: what a result page needs of the final model's test logits.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use flatlab_shared::metrics::Logits;

use super::layout::PREDICTIONS;
use crate::page::Predictions;

/// The file's bytes.
pub fn encode(logits: &Logits, labels: &[u32]) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Predictions::of(&logits.into(), Some(labels))?)?)
}

/// `None` if the run in `folder` has no such file.
pub(crate) fn read(folder: &Path) -> Result<Option<Predictions>> {
    let path = folder.join(PREDICTIONS);
    let predictions = fs::read(&path).ok().map(|bytes| serde_json::from_slice(&bytes));
    predictions
        .transpose()
        .with_context(|| format!("{} is damaged, and is left out", path.display()))
}
