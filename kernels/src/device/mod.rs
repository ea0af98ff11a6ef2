//! Finding and opening the devices that the kernels run on.

#[cfg(feature = "gpu")]
mod gpu;
#[cfg(not(feature = "gpu"))]
#[path = "no_gpu.rs"]
mod gpu;
mod listing;

use burn::tensor::Device;
pub use gpu::{adapters, graphics_api, open};
pub use listing::{Kind, Listing};

/// The host's own cores.
pub fn cpu() -> Device {
    Device::flex()
}
