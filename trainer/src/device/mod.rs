//! Choosing where to compute.

mod auto;
mod choice;
mod compute;
pub(crate) mod host;
mod integrated;
mod memory;
mod nvidia;
mod settings;

pub use auto::{Forecast, forecast};
pub use choice::Choice;
pub use compute::{Compute, list};
pub use memory::Workload;
pub use settings::DeviceSettings;
