//! The GPU twin of [`Stream::normals`].

use burn::tensor::{DType, Shape};
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::output;
use crate::kernels::noise::Noise;
use crate::random::{Stream, THREEFRY_PARITY, THREEFRY_ROTATIONS, UNIFORM_STEP};

impl Noise for CubeBackend {
    fn normals(beside: CubeTensor, shape: Shape, stream: Stream) -> CubeTensor {
        let (draws, count, dim) = output(&beside, shape, DType::F32);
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
    draws[ABSOLUTE_POS] = radius * select(ABSOLUTE_POS % 2 == 1, angle.sin(), angle.cos());
}
