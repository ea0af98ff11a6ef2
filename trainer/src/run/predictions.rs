//! `predictions.json`: what a result page needs of the final model's test logits.

use std::fs;
use std::path::Path;

use anyhow::Result;
use flatlab_shared::metrics::Logits;
use flatlab_shared::report::Predictions;

pub const FILE: &str = "predictions.json";

pub fn encode(logits: &Logits, labels: &[u32]) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Predictions::of(&logits.into(), Some(labels))?)?)
}

/// `None` if the run in `folder` has no such file, or a damaged one.
pub fn read(folder: &Path) -> Option<Predictions> {
    serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()
}
