//! Choosing where to compute.

mod auto;
mod choice;
mod compute;
pub(crate) mod host;
mod integrated;
mod kernel_choice;
mod kernel_times;
mod kernels;
mod memory;
mod nvidia;
mod settings;

pub use auto::{Forecast, forecast};
pub use choice::Choice;
pub use compute::{Compute, list};
pub use kernel_choice::{KernelChoice, KernelSettings};
pub use kernels::Kernels;
pub use memory::Workload;
pub use settings::DeviceSettings;
