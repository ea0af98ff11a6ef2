//! The CPU twin of GELU.

use burn::tensor::Tensor;

use super::exponential::exponential;
use super::uninit::by_chunks;
use super::{unwrapped, wrapped};
use crate::simd::vectorised;

const PIECE: usize = 4096;
/// 1 / √(2π).
const PEAK: f32 = 0.398_942_3;
/// Abramowitz and Stegun's 26.2.17, which gives the normal distribution's tail to within 7.5e-8.
const SCALE: f32 = 0.231_641_9;
const FACTORS: [f32; 5] = [1.330_274_5, -1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53];

/// The normal distribution's Φ(x), and its density there.
#[inline(always)]
fn normal(x: f32) -> [f32; 2] {
    let (density, t) = (PEAK * exponential(-0.5 * x * x), (1.0 + SCALE * x.abs()).recip());
    let tail = density * FACTORS.iter().fold(0.0, |sum, factor| (sum + factor) * t);
    [if x < 0.0 { tail } else { 1.0 - tail }, density]
}

pub(crate) fn gelu(input: Tensor<4>) -> Tensor<4> {
    let input = unwrapped(input);
    let output = by_chunks(input.len(), PIECE, |start, piece| {
        vectorised(
            #[inline(always)]
            || {
                for (to, &x) in piece.iter_mut().zip(&input[start..]) {
                    *to = x * normal(x)[0];
                }
            },
        );
    });
    wrapped(output, input.dims())
}

pub(crate) fn gelu_backward(input: Tensor<4>, grad_output: Tensor<4>) -> Tensor<4> {
    let [input, grad_output] = [input, grad_output].map(unwrapped);
    let grad_input = by_chunks(input.len(), PIECE, |start, piece| {
        vectorised(
            #[inline(always)]
            || {
                let given = input[start..].iter().zip(&grad_output[start..]);
                for (to, (&x, grad_output)) in piece.iter_mut().zip(given) {
                    let [below, density] = normal(x);
                    *to = grad_output * (below + x * density);
                }
            },
        );
    });
    wrapped(grad_input, input.dims())
}
