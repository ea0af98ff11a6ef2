//! The device for the tests of every crate: the CPU, or with `FLATLAB_TEST_DEVICE` an adapter, which
//! puts the GPU twins through the same tests. `software` is a software Vulkan adapter, `software-wgsl`
//! is the same by way of WGSL, and `gpu` is the best card.

use burn::tensor::{Device, Tensor};

use crate::conv_kernel::ConvKernel;

/// The device to test on.
pub fn device() -> Device {
    match std::env::var("FLATLAB_TEST_DEVICE").as_deref() {
        Err(_) => Device::flex(),
        #[cfg(all(feature = "gpu", not(target_os = "macos")))]
        Ok("software") => Device::vulkan(burn::tensor::DeviceKind::Cpu),
        #[cfg(all(feature = "gpu", not(target_os = "macos")))]
        Ok("software-wgsl") => through_wgsl(),
        #[cfg(feature = "gpu")]
        Ok("gpu") => Device::wgpu(burn::tensor::DeviceKind::DefaultDevice),
        Ok(other) => panic!("this build has no test device `{other}`"),
    }
}

/// The software adapter, with cubecl told that the driver cannot take its SPIR-V.
#[cfg(all(feature = "gpu", not(target_os = "macos")))]
fn through_wgsl() -> Device {
    use burn::backend::{Device as _, DeviceService};
    use cubecl::wgpu::{AutoCompiler, WgpuBackend, WgpuDevice, WgpuDeviceKind, WgpuServer};

    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| {
        let id = WgpuDevice::new(WgpuDeviceKind::Cpu).on(WgpuBackend::Vulkan).to_id();
        let mut server = WgpuServer::<AutoCompiler>::init(id);
        server.compilation_options = Default::default();
        cubecl::client::Client::init(id, server);
    });
    Device::vulkan(burn::tensor::DeviceKind::Cpu)
}

/// A kernel that runs, but leaves a third of each sum out: its depth is no multiple of its fragment's.
pub fn wrong_kernel() -> ConvKernel {
    ConvKernel { fragment: Some([16, 16, 16]), tile: [32, 16, 24] }
}

/// Reads `tensor` back, in row-major order.
pub fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    pollster::block_on(crate::transfer::download(tensor)).unwrap()
}
