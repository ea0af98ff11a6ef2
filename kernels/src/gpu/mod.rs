//! The GPU twins. Every sum is f32, and none uses atomics, so a step is repeatable.
//!
//! A launch that fails marks its outputs, and the mark passes on to whatever reads them, until a
//! download reports it. A kernel that only writes a buffer clears its mark, so those that fill a part
//! of the flat gradient add to it instead.

mod bands;
mod convolution;
mod gather;
pub(crate) mod linear;
pub(crate) mod loss;
mod maps;
mod noise;
mod norm;
mod passes;
pub(crate) mod penalty;
mod primitive;
mod reduce;
mod rounding;
pub(crate) mod running;
pub(crate) mod scaling;
pub(crate) mod traffic;
pub(crate) mod transformer;
mod vector;

use burn::tensor::{DType, Shape};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;
pub(crate) use primitive::is_on_gpu;

/// The threads that share one sum.
const WORKGROUP_SIZE: usize = 64;
/// About how many threads a pass over a whole tensor should have, to fill a large card.
const THREADS: usize = 1 << 17;

/// An uninitialised tensor on the device of `like`.
fn empty(like: &CubeTensor, shape: impl Into<Shape>) -> CubeTensor {
    let (client, device) = (like.client.clone(), like.device.clone());
    empty_device_contiguous_dtype(client, device, shape.into(), DType::F32)
}

/// A grid of at least that many threads.
fn grid(like: &CubeTensor, threads: usize) -> (CubeCount, CubeDim) {
    let dim = CubeDim::new(&like.client, threads);
    (calculate_cube_count_elemwise(&like.client, threads, dim), dim)
}

/// A grid of at least `count` workgroups of `size` threads.
fn workgroups(like: &CubeTensor, count: usize, size: usize) -> (CubeCount, CubeDim) {
    let dim = CubeDim::new_1d(size as u32);
    (calculate_cube_count_elemwise(&like.client, count * size, dim), dim)
}

/// An uninitialised tensor, and a grid with a thread for each of its values.
fn output(like: &CubeTensor, shape: Shape) -> (CubeTensor, CubeCount, CubeDim) {
    let (count, dim) = grid(like, shape.num_elements());
    (empty(like, shape), count, dim)
}

/// The tensor's values in row-major order: its own buffer, if they are stored so.
fn buffer(tensor: &CubeTensor) -> BufferArg {
    part(tensor, tensor.meta.num_elements())
}

/// The same, for a launch that reads or writes only that many `values`. One that it reads and then
/// writes counts as two.
fn part(tensor: &CubeTensor, values: usize) -> BufferArg {
    traffic::note(tensor, values);
    into_contiguous(tensor.clone()).into_buffer_arg()
}

/// The sum of `value` over a workgroup of [`WORKGROUP_SIZE`] threads, all of which must call this.
#[cube]
fn workgroup_sum(value: f32) -> f32 {
    let mut sums = Shared::<[f32]>::new_slice(WORKGROUP_SIZE);
    let own = UNIT_POS as usize;
    sums[own] = value;
    sync_cube();
    let mut total = 0.0f32;
    for other in 0..WORKGROUP_SIZE {
        total += sums[other];
    }
    total
}
