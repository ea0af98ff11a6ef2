//! Stands in for `gpu.rs` in a CPU-only build.

use burn::tensor::Device;

use super::listing::Listing;
use crate::transfer::DeviceError;

/// `None`, since this build reaches no GPU.
pub fn graphics_api() -> Option<String> {
    None
}

/// None.
pub fn adapters() -> Vec<Listing> {
    Vec::new()
}

/// Fails.
pub fn open(id: &str) -> Result<Device, DeviceError> {
    Err(DeviceError(format!("there is no device `{id}`")))
}
