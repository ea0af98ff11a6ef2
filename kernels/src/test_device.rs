//! The device for the tests of every crate: the CPU, or with `FLATLAB_TEST_DEVICE=software` a software
//! Vulkan adapter, which puts the GPU twins through the same tests.

use burn::tensor::{Device, Tensor};

/// The device to test on.
pub fn device() -> Device {
    match std::env::var("FLATLAB_TEST_DEVICE").as_deref() {
        Err(_) => Device::flex(),
        #[cfg(all(feature = "gpu", not(target_os = "macos")))]
        Ok("software") => Device::vulkan(burn::tensor::DeviceKind::Cpu),
        Ok(other) => panic!("this build has no test device `{other}`"),
    }
}

/// Reads `tensor` back, in row-major order.
pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    pollster::block_on(crate::transfer::download(tensor)).unwrap()
}
