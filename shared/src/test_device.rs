//! The device for this crate's tests: the CPU, or with `FLATLAB_TEST_DEVICE=software` a software
//! Vulkan adapter, which puts the GPU twins through the same tests.

use burn::tensor::{Device, Tensor};

pub(crate) fn device() -> Device {
    match std::env::var("FLATLAB_TEST_DEVICE").as_deref() {
        Err(_) => Device::flex(),
        #[cfg(feature = "gpu")]
        Ok("software") => Device::vulkan(burn::tensor::DeviceKind::Cpu),
        Ok(other) => panic!("this build has no test device `{other}`"),
    }
}

pub(crate) fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    pollster::block_on(crate::transfer::download(tensor)).unwrap()
}
