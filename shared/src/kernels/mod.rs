//! The operations that burn lacks, or runs too slowly on the CPU.
//!
//! Only this folder names a backend. Kernels enter through burn's extension mechanism, so their
//! callers see ordinary tensors on whatever device they were given. Feature maps are channels-last:
//! batch × height × width × channels.

pub(crate) mod convolution;
mod cpu;
pub(crate) mod gather;
#[cfg(feature = "gpu")]
mod gpu;
pub(crate) mod noise;
pub(crate) mod norm;
#[cfg(test)]
mod twin_tests;

use burn::backend::DispatchDevice;
use burn::tensor::{Device, Tensor};

pub(crate) const TO_CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
pub(crate) const TO_CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

pub(crate) fn cpu_device() -> Device {
    Device::flex()
}

fn is_on_cpu(tensor: &Tensor<4>) -> bool {
    let device = tensor.device().without_autodiff();
    matches!(device.as_dispatch(), DispatchDevice::Flex(_))
}
