//! The GPU twins of [`Key::normals`] and of counting flips.

use burn::backend::TensorMetadata;
use burn::tensor::Shape;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{WORKGROUP_SIZE, buffer, empty, output, workgroup_sum, workgroups};
use crate::counter::{Key, THREEFRY_PARITY, THREEFRY_ROTATIONS, UNIFORM_STEP};
use crate::noise::Noise;

impl Noise for CubeBackend {
    fn normals(like: CubeTensor, shape: Shape, key: Key, scale: f32) -> CubeTensor {
        let (draws, count, dim) = output(&like, shape);
        let [key0, key1] = key.0;
        normals_kernel::launch(&like.client, count, dim, buffer(&draws), key0, key1, scale);
        draws
    }

    fn count_flips(logits: CubeTensor, noise: CubeTensor) -> CubeTensor {
        let [trials, _, classes] = noise.shape().dims();
        let flips = empty(&logits, [trials]);
        let (count, dim) = workgroups(&logits, trials, WORKGROUP_SIZE);
        let [logits, noise, target] = [&logits, &noise, &flips].map(buffer);
        flips_kernel::launch(&flips.client, count, dim, logits, noise, target, classes);
        flips
    }
}

#[cube(launch)]
fn normals_kernel(draws: &mut [f32], key0: u32, key1: u32, scale: f32) {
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
    draws[ABSOLUTE_POS] = radius * select(ABSOLUTE_POS % 2 == 1, angle.sin(), angle.cos()) * scale;
}

/// One workgroup for each trial.
#[cube(launch)]
fn flips_kernel(logits: &[f32], noise: &[f32], flips: &mut [f32], classes: usize) {
    if CUBE_POS >= flips.len() {
        terminate!();
    }
    let mut count = 0.0f32;
    for start in range_stepped(UNIT_POS as usize * classes, logits.len(), WORKGROUP_SIZE * classes)
    {
        let offset = CUBE_POS * logits.len();
        let mut top = start;
        let mut perturbed_top = start;
        let mut highest = logits[start];
        let mut perturbed_highest = highest + noise[offset + start];
        for at in start + 1..start + classes {
            let logit = logits[at];
            let perturbed = logit + noise[offset + at];
            if logit > highest {
                top = at;
                highest = logit;
            }
            if perturbed > perturbed_highest {
                perturbed_top = at;
                perturbed_highest = perturbed;
            }
        }
        count += select(top == perturbed_top, 0.0f32, 1.0f32);
    }
    let total = workgroup_sum(count);
    if UNIT_POS == 0 {
        flips[CUBE_POS] = total;
    }
}
