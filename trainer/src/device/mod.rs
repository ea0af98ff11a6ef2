//! Choosing where to compute.

mod choice;
mod compute;
pub(crate) mod host;
mod settings;

pub use choice::Choice;
pub use compute::{Compute, list};
pub use settings::DeviceSettings;
