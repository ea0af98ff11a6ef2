//! The GPU twins of [`noise`](super::noise) and [`gather`](super::gather): one thread per value.

use burn::backend::TensorMetadata;
use burn::tensor::{DType, Shape};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::tensor::CubeTensor;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

use super::gather::{Gather, PICK_WORDS, batch_shape};
use super::noise::Noise;
use crate::data::{CHANNELS, IMAGE_BYTES, SIDE};
use crate::random::{Stream, THREEFRY_PARITY, THREEFRY_ROTATIONS, UNIFORM_STEP};

/// An uninitialised f32 tensor on the device of `beside`, and a grid of threads that covers it.
fn output(beside: &CubeTensor, shape: Shape) -> (CubeTensor, CubeCount, CubeDim) {
    let (client, values) = (&beside.client, shape.num_elements());
    let dim = CubeDim::new(client, values);
    let tensor =
        empty_device_contiguous_dtype(client.clone(), beside.device.clone(), shape, DType::F32);
    (tensor, calculate_cube_count_elemwise(client, values, dim), dim)
}

impl Noise for CubeBackend {
    fn normals(beside: CubeTensor, shape: Shape, stream: Stream) -> CubeTensor {
        let (draws, count, dim) = output(&beside, shape);
        let [key0, key1] = stream.key;
        normals_kernel::launch(
            &beside.client,
            count,
            dim,
            draws.clone().into_tensor_arg(),
            key0,
            key1,
        );
        draws
    }
}

#[cube(launch)]
fn normals_kernel(draws: &mut Tensor<f32>, key0: u32, key1: u32) {
    if ABSOLUTE_POS >= draws.len() {
        terminate!();
    }
    let mut keys = Sequence::<u32>::new();
    keys.push(key0);
    keys.push(key1);
    keys.push(key0 ^ key1 ^ THREEFRY_PARITY);
    let mut a = u32::cast_from(ABSOLUTE_POS / 2) + key0;
    let mut b = key1;
    #[unroll]
    for group in 0..5usize {
        #[unroll]
        for round in 0..4usize {
            let left = comptime![THREEFRY_ROTATIONS[group % 2 * 4 + round]];
            a += b;
            b = ((b << left) | (b >> comptime![32 - left])) ^ a;
        }
        a += keys[comptime![(group + 1) % 3]];
        b += keys[comptime![(group + 2) % 3]] + comptime![group as u32 + 1];
    }
    let u = (f32::cast_from(a >> 9u32) + 0.5f32) * UNIFORM_STEP;
    let v = (f32::cast_from(b >> 9u32) + 0.5f32) * UNIFORM_STEP;
    // Vulkan bounds a logarithm's error near 1 in absolute terms, so it may come out above zero.
    let radius = (u.ln() * -2.0f32).max(0.0f32).sqrt();
    // Vulkan promises an accurate sine and cosine only from −π to π.
    let angle = (v - 0.5f32) * std::f32::consts::TAU;
    draws[ABSOLUTE_POS] = radius * select(ABSOLUTE_POS % 2 == 0, angle.cos(), angle.sin());
}

impl Gather for CubeBackend {
    fn gather_images(pixels: CubeTensor, picks: CubeTensor, table: CubeTensor) -> CubeTensor {
        let (batch, count, dim) = output(&table, batch_shape(&picks.shape()));
        gather_kernel::launch(
            &batch.client,
            count,
            dim,
            pixels.into_tensor_arg(),
            into_contiguous(picks).into_tensor_arg(),
            table.into_tensor_arg(),
            batch.clone().into_tensor_arg(),
        );
        batch
    }
}

#[cube(launch)]
fn gather_kernel(
    pixels: &Tensor<u32>,
    picks: &Tensor<i32>,
    table: &Tensor<f32>,
    batch: &mut Tensor<f32>,
) {
    if ABSOLUTE_POS >= batch.len() {
        terminate!();
    }
    let side = comptime![SIDE as i32];
    let pick = ABSOLUTE_POS / IMAGE_BYTES * PICK_WORDS;
    let channel = ABSOLUTE_POS % CHANNELS;
    let column = i32::cast_from(ABSOLUTE_POS / CHANNELS % SIDE);
    let x = picks[pick + 1] + select(picks[pick + 3] == 1, side - 1 - column, column);
    let y = picks[pick + 2] + i32::cast_from(ABSOLUTE_POS / CHANNELS / SIDE % SIDE);
    let mut byte = 0u32;
    if x >= 0 && x < side && y >= 0 && y < side {
        let plane = usize::cast_from(picks[pick]) * CHANNELS + channel;
        let at = plane * SIDE * SIDE + usize::cast_from(y * side + x);
        byte = (pixels[at / 4] >> u32::cast_from(at % 4 * 8)) & 255;
    }
    batch[ABSOLUTE_POS] = table[channel * 256 + usize::cast_from(byte)];
}
