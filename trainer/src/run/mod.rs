//! A training run: its settings, its folder, and the loop that fills that folder.

mod checkpoint;
mod config;
mod curvature;
mod epochs;
mod flags;
mod folder;
mod metrics;
mod outline;
pub mod predictions;
mod source;
mod standing;
mod start;
mod tracking;

use std::path::{Path, PathBuf};

pub use config::{Config, LEAVE_OUT};
pub use curvature::CURVATURE_EXAMPLES;
pub use epochs::TRAINING_COST;
pub use flags::{NetworkFlags, TrainFlags, is_ignored};
use flatlab_shared::method::Method;
pub use folder::{CONFIG, DAMAGED};
pub use metrics::EpochMetrics;
pub use outline::Outline;
pub use source::{NormalisationFlags, Source};
pub use standing::Standing;
pub use start::{resolve, train, train_unkept};
pub use tracking::Tracking;

/// The version of the run folder's format, which covers every file in it.
const FORMAT: u32 = 1;

/// Where a run goes within a folder of several.
pub fn usual_folder(method: Method, seed: u64) -> PathBuf {
    Path::new("runs").join(format!("{}-seed{seed}", method.name()))
}
