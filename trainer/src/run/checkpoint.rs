//! A trainer's snapshot as [a checkpoint](flatlab_results::stored::checkpoint).

use anyhow::Result;
pub use flatlab_results::stored::checkpoint::History;
use flatlab_results::stored::checkpoint::{self, Checkpoint};
use flatlab_shared::training::Snapshot;

/// The file's bytes.
pub fn encode(snapshot: &Snapshot, history: &History) -> Result<Vec<u8>> {
    checkpoint::encode(snapshot.steps, &snapshot.model, &snapshot.state, history)
}

/// Refuses bytes that are cut off, changed, or in a later format. The snapshot has the usual
/// structure, since a run's settings hold its own.
pub fn decode(bytes: &[u8]) -> Result<(Snapshot, History)> {
    let Checkpoint { steps, model, state, history } = Checkpoint::decode(bytes)?;
    Ok((Snapshot { steps, model, structure: Default::default(), state }, history))
}
