//! The GPU twins. Every buffer is f32, and no sum uses atomics, so a step is repeatable.
//!
//! A launch that fails marks its outputs, and the mark passes on to whatever reads them, until a
//! download reports it. A kernel that only writes a buffer clears its mark, so those that fill a part
//! of the flat gradient add to it instead.

mod convolution;
mod gather;
mod noise;
mod norm;
mod operands;
mod passes;
mod product;
mod tiles;
mod vector;

use burn::tensor::{DType, Shape};
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

/// The threads that share one sum.
const TEAM: usize = 64;
/// About how many threads a pass over a whole tensor should have, to fill a large card.
const THREADS: usize = 1 << 17;

/// An uninitialised tensor on the device of `beside`.
fn blank(beside: &CubeTensor, shape: impl Into<Shape>) -> CubeTensor {
    let (client, device) = (beside.client.clone(), beside.device.clone());
    empty_device_contiguous_dtype(client, device, shape.into(), DType::F32)
}

/// A grid of at least that many threads.
fn grid(beside: &CubeTensor, threads: usize) -> (CubeCount, CubeDim) {
    let dim = CubeDim::new(&beside.client, threads);
    (calculate_cube_count_elemwise(&beside.client, threads, dim), dim)
}

/// A grid of at least `count` teams of `size` threads.
fn teams(beside: &CubeTensor, count: usize, size: usize) -> (CubeCount, CubeDim) {
    let dim = CubeDim::new_1d(size as u32);
    (calculate_cube_count_elemwise(&beside.client, count * size, dim), dim)
}

/// An uninitialised tensor, and a grid with a thread for each of its values.
fn output(beside: &CubeTensor, shape: Shape) -> (CubeTensor, CubeCount, CubeDim) {
    let (count, dim) = grid(beside, shape.num_elements());
    (blank(beside, shape), count, dim)
}

/// The tensor's values in row-major order: its own buffer, if they are stored so.
fn buffer(tensor: &CubeTensor) -> BufferArg {
    into_contiguous(tensor.clone()).into_buffer_arg()
}

/// The sum of `value` over a team of [`TEAM`] threads, all of which must call this.
#[cube]
fn team_sum(value: f32) -> f32 {
    let mut sums = Shared::<[f32]>::new_slice(TEAM);
    let own = UNIT_POS as usize;
    sums[own] = value;
    sync_cube();
    let mut total = 0.0f32;
    for other in 0..TEAM {
        total += sums[other];
    }
    total
}

/// The team's sum of every `stride`th of the `values`, from `first` on.
#[cube]
fn strided_sum(values: &[f32], first: usize, stride: usize) -> f32 {
    let mut sum = 0.0f32;
    for at in range_stepped(first + UNIT_POS as usize * stride, values.len(), TEAM * stride) {
        sum += values[at];
    }
    team_sum(sum)
}
