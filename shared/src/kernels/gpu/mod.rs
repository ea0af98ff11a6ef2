//! The GPU twins. Each gives one thread to each value of its output.

mod convolution;
mod gather;
mod noise;

use burn::tensor::{DType, Device, Shape};
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::config::autotune::AutotuneLevel;
use cubecl::config::{CubeClRuntimeConfig, RuntimeConfig};
use cubecl::{CubeCount, CubeDim, calculate_cube_count_elemwise};

/// Whether `device` is Mesa's software adapter, and asked to tune as little as it can.
pub(super) fn avoids_tuning(device: &Device) -> bool {
    matches!(CubeClRuntimeConfig::get().autotune.level, AutotuneLevel::Minimal)
        && device.identity().is_some_and(|it| it.name.contains("llvmpipe"))
}

/// An uninitialised tensor on the device of `beside`, and a grid of threads that covers it.
fn output(beside: &CubeTensor, shape: Shape, dtype: DType) -> (CubeTensor, CubeCount, CubeDim) {
    let (client, values) = (&beside.client, shape.num_elements());
    let dim = CubeDim::new(client, values);
    let tensor = empty_device_contiguous_dtype(client.clone(), beside.device.clone(), shape, dtype);
    (tensor, calculate_cube_count_elemwise(client, values, dim), dim)
}
