//! The devices that the kernels run on.

use burn::tensor::Device;

/// The host's own cores.
pub fn cpu() -> Device {
    Device::flex()
}
