//! `checkpoint.safetensors`: the one file that says how far a run has got.
//!
//! It holds the finished epochs' metrics too, so one rename commits an epoch, and the run's other
//! files can always be written again from it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flatlab_shared::network::StateDict;
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};

use super::layout::{CHECKPOINT, FORMAT};
use super::metrics::EpochMetrics;
use super::weights;

const METADATA_KEY: &str = "flatlab";
const MODEL_PREFIX: &str = "model.";
const STATE_PREFIX: &str = "state.";
/// The limit of the safetensors format.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// What the loop knows that the trainer does not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// Those that have ended.
    pub epochs: Vec<EpochMetrics>,
    /// Spent so far on the unfinished epoch's steps.
    pub seconds: f64,
}

/// All that resuming needs.
pub struct Checkpoint {
    /// The steps that have been taken.
    pub steps: u64,
    /// The weights and running statistics.
    pub model: StateDict,
    /// What the optimiser and the method keep.
    pub state: StateDict,
    /// The epochs so far.
    pub history: History,
}

#[derive(Serialize, Deserialize)]
struct Progress {
    format: u32,
    steps: u64,
    /// The history as JSON text, so that the checksum covers exactly what was written.
    history: String,
    crc32: u32,
}

impl Progress {
    fn of(header: &safetensors::tensor::Metadata) -> Result<Self> {
        let text = header.metadata().as_ref().and_then(|entries| entries.get(METADATA_KEY));
        let this: Self = serde_json::from_str(text.context("it has no record of its progress")?)?;
        flatlab_shared::check_format(this.format.into(), FORMAT)?;
        Ok(this)
    }
}

fn checksum(steps: u64, history: &str, model: &StateDict, state: &StateDict) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&steps.to_le_bytes());
    crc.update(history.as_bytes());
    for (name, array) in model.iter().chain(state) {
        crc.update(name.as_bytes());
        crc.update(bytemuck::cast_slice(&array.values));
    }
    crc.finalize()
}

/// The bytes of the [`Checkpoint`] that has these parts.
pub fn encode(
    steps: u64,
    model: &StateDict,
    state: &StateDict,
    history: &History,
) -> Result<Vec<u8>> {
    let history = serde_json::to_string(history)?;
    let crc32 = checksum(steps, &history, model, state);
    let progress = Progress { format: FORMAT, steps, history, crc32 };
    let parts = [(MODEL_PREFIX, model), (STATE_PREFIX, state)];
    let tensors = parts.into_iter().flat_map(|(prefix, tensors)| {
        tensors.iter().map(move |(name, array)| (format!("{prefix}{name}"), array))
    });
    weights::encode(tensors, (METADATA_KEY, serde_json::to_string(&progress)?))
}

impl Checkpoint {
    /// Refuses bytes that are cut off, changed, or in a later format.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (mut model, mut state) = (StateDict::new(), StateDict::new());
        for (name, array) in weights::decode(bytes)? {
            match name.strip_prefix(MODEL_PREFIX) {
                Some(name) => model.insert(name.into(), array),
                None => state.insert(name.trim_start_matches(STATE_PREFIX).into(), array),
            };
        }
        let Progress { steps, history, crc32, .. } =
            Progress::of(&SafeTensors::read_metadata(bytes)?.1)?;
        ensure!(checksum(steps, &history, &model, &state) == crc32, "its checksum does not match");
        Ok(Self { steps, model, state, history: serde_json::from_str(&history)? })
    }

    /// That of the run in `folder`, unless it is missing or damaged.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        Self::decode(&fs::read(folder.join(CHECKPOINT)).ok()?).ok()
    }
}

/// What a checkpoint's first bytes say. It is quick to read, and no checksum vouches for it.
pub(super) struct Header {
    pub(super) history: History,
    /// Of the model's tensors.
    pub(super) shapes: BTreeMap<String, Vec<usize>>,
}

impl Header {
    /// That of the run in `folder`, unless it is missing or unreadable.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        let (mut file, mut length) = (File::open(folder.join(CHECKPOINT)).ok()?, [0; 8]);
        file.read_exact(&mut length).ok()?;
        let mut text = Vec::new();
        file.take(u64::from_le_bytes(length).min(MAX_HEADER_BYTES)).read_to_end(&mut text).ok()?;
        let header: safetensors::tensor::Metadata = serde_json::from_slice(&text).ok()?;
        let shapes = header.tensors().into_iter().filter_map(|(name, tensor)| {
            Some((name.strip_prefix(MODEL_PREFIX)?.to_owned(), tensor.shape.clone()))
        });
        let history = serde_json::from_str(&Progress::of(&header).ok()?.history).ok()?;
        Some(Self { history, shapes: shapes.collect() })
    }
}
