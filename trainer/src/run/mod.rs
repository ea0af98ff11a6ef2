//! A training run: its settings, its folder, and the loop that fills that folder.

mod checkpoint;
mod curvature;
mod epochs;
mod flags;
mod folder;
mod outline;
mod source;
mod start;
mod tracking;

use std::path::{Path, PathBuf};

pub use epochs::TRAINING_COST;
pub use flags::{NetworkFlags, TrainFlags, is_ignored};
use flatlab_shared::method::Method;
pub use folder::DAMAGED;
pub use outline::Outline;
pub use source::{NormalisationFlags, Source};
pub use start::{resolve, train, train_unkept};

/// Where a run goes within a folder of several.
pub fn usual_folder(method: Method, seed: u64) -> PathBuf {
    Path::new("runs").join(format!("{}-seed{seed}", method.name()))
}
