//! `checkpoint.safetensors`: the one file that says how far a run has got.
//!
//! It holds the finished epochs' metrics too, so one rename commits an epoch, and the run's other
//! files can always be written again from it.

use anyhow::{Context, Result, ensure};
use flatlab_results::stored::layout::FORMAT;
use flatlab_results::stored::metrics::EpochMetrics;
use flatlab_results::stored::weights;
use flatlab_shared::network::StateDict;
use flatlab_shared::training::Snapshot;
use serde::{Deserialize, Serialize};

const METADATA_KEY: &str = "flatlab";
const MODEL_PREFIX: &str = "model.";
const STATE_PREFIX: &str = "state.";

/// What the loop knows that the trainer does not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// Those that have ended.
    pub epochs: Vec<EpochMetrics>,
    /// Spent so far on the unfinished epoch's steps.
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
struct Metadata {
    format: u32,
    steps: u64,
    /// The history as JSON text, so that the checksum covers exactly what was written.
    history: String,
    crc32: u32,
}

fn checksum(snapshot: &Snapshot, history: &str) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(&snapshot.steps.to_le_bytes());
    crc.update(history.as_bytes());
    for (name, array) in snapshot.model.iter().chain(&snapshot.state) {
        crc.update(name.as_bytes());
        crc.update(bytemuck::cast_slice(&array.values));
    }
    crc.sum()
}

/// The file's bytes.
pub fn encode(snapshot: &Snapshot, history: &History) -> Result<Vec<u8>> {
    let history = serde_json::to_string(history)?;
    let crc32 = checksum(snapshot, &history);
    let metadata = Metadata { format: FORMAT, steps: snapshot.steps, history, crc32 };
    let parts = [(MODEL_PREFIX, &snapshot.model), (STATE_PREFIX, &snapshot.state)];
    let tensors = parts.into_iter().flat_map(|(prefix, tensors)| {
        tensors.iter().map(move |(name, array)| (format!("{prefix}{name}"), array))
    });
    weights::encode(tensors, (METADATA_KEY, serde_json::to_string(&metadata)?))
}

/// Refuses bytes that are cut off, changed, or in a later format.
pub fn decode(bytes: &[u8]) -> Result<(Snapshot, History)> {
    let (mut model, mut state) = (StateDict::new(), StateDict::new());
    for (name, array) in weights::decode(bytes)? {
        match name.strip_prefix(MODEL_PREFIX) {
            Some(name) => model.insert(name.into(), array),
            None => state.insert(name.trim_start_matches(STATE_PREFIX).into(), array),
        };
    }
    let (_, header) = safetensors::SafeTensors::read_metadata(bytes)?;
    let text = header.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
    let metadata: Metadata =
        serde_json::from_str(text.context("it has no record of its progress")?)?;
    flatlab_shared::check_format(metadata.format.into(), FORMAT)?;
    let snapshot = Snapshot { steps: metadata.steps, model, state };
    ensure!(
        checksum(&snapshot, &metadata.history) == metadata.crc32,
        "its checksum does not match"
    );
    Ok((snapshot, serde_json::from_str(&metadata.history)?))
}
