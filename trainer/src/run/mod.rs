//! A training run: its settings, its folder, and the loop that fills that folder.

pub mod checkpoint;
mod curvature;
mod epochs;
mod folder;
mod method;
mod outline;
mod own_data;
mod restore;
mod settings;
mod source;
mod start;

pub(crate) use epochs::TRAINING_COST;
pub(crate) use folder::DAMAGED;
pub use method::MethodSettings;
pub use outline::Outline;
pub(crate) use restore::restore;
pub use settings::{NetworkSettings, RunSettings, StartSettings};
pub use source::{NormalisationSettings, ReadingSettings, Source};
pub(crate) use start::resolve;
pub use start::train;
