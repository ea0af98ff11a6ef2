//! A trainer's state as bytes, in which a run passes from one worker to another.

use flatlab_shared::network::{Array, StateDict};
use flatlab_shared::training::Snapshot;
use flatlab_shared::{Error, Result};

/// Each tensor's name, shape and values.
type Tensors = Vec<(String, Vec<usize>, Vec<f32>)>;

fn damaged(_: postcard::Error) -> Error {
    Error::Invalid("The saved race is damaged. Press Reset.".into())
}

/// For a network of the usual structure.
pub(super) fn encode(snapshot: Snapshot) -> Result<Vec<u8>> {
    let tensors = [snapshot.model, snapshot.state].map(|it| -> Tensors {
        it.into_iter().map(|(name, array)| (name, array.shape, array.values)).collect()
    });
    postcard::to_allocvec(&(snapshot.steps, tensors)).map_err(damaged)
}

pub(super) fn decode(bytes: &[u8]) -> Result<Snapshot> {
    let (steps, tensors): (u64, [Tensors; 2]) = postcard::from_bytes(bytes).map_err(damaged)?;
    let [model, state] = tensors.map(|it| -> StateDict {
        it.into_iter().map(|(name, shape, values)| (name, Array { shape, values })).collect()
    });
    Ok(Snapshot { steps, model, structure: Default::default(), state })
}
