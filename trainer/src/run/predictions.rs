//! `predictions.json`: what a result page needs of the final model's test logits.

use std::fs;
use std::path::Path;

use anyhow::Result;
use flatlab_results::report::Predictions;
use flatlab_shared::metrics::Logits;

use crate::console;

pub const FILE: &str = "predictions.json";

pub fn encode(logits: &Logits, labels: &[u32]) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Predictions::of(&logits.into(), Some(labels))?)?)
}

/// `None` if the run in `folder` has no such file or, with a warning, a damaged one.
pub fn read(folder: &Path) -> Option<Predictions> {
    let path = folder.join(FILE);
    let warn = |cause: &serde_json::Error| {
        console::note(format!("warning: {} is damaged, and is left out: {cause}", path.display()));
    };
    serde_json::from_slice(&fs::read(&path).ok()?).inspect_err(warn).ok()
}
