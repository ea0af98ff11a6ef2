//! The CPU twin of layer norm.

use burn::tensor::Tensor;

use super::uninit::{build, by_chunks};
use super::{unwrapped, wrapped};
use crate::simd::vectorised;

/// The tokens in one task of the backward pass.
const TOKENS_PER_TASK: usize = 256;
const LANES: usize = 16;

/// The mean of `term` over pairs of values, summed lane by lane so that it vectorises.
#[inline(always)]
fn mean_of(first: &[f32], second: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (first.as_chunks::<LANES>(), second.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b));
    sums.into_iter().chain(rest).sum::<f32>() / first.len() as f32
}

/// Writes a `token` at mean 0 and variance 1, and returns the factor that this took.
#[inline(always)]
fn standardise(token: &[f32], to: &mut [f32], epsilon: f32) -> f32 {
    let mean = mean_of(token, token, |x, _| x);
    let variance = mean_of(token, token, |x, _| (x - mean) * (x - mean));
    let inverse_std = (variance + epsilon).sqrt().recip();
    to.iter_mut().zip(token).for_each(|(to, x)| *to = (x - mean) * inverse_std);
    inverse_std
}

pub(crate) fn layer_norm(input: Tensor<4>, affine: [Tensor<1>; 2], epsilon: f32) -> Tensor<4> {
    let (input, [weights, biases]) = (unwrapped(input), affine.map(unwrapped));
    let output = by_chunks(input.len(), weights.len(), |start, token| {
        vectorised(
            #[inline(always)]
            || {
                standardise(&input[start..][..token.len()], token, epsilon);
                for (x, (weight, bias)) in token.iter_mut().zip(weights.iter().zip(&*biases)) {
                    *x = *x * weight + bias;
                }
            },
        );
    });
    wrapped(output, input.dims())
}

pub(crate) fn layer_norm_backward(
    input: Tensor<4>,
    weight: Tensor<1>,
    grad_output: Tensor<4>,
    epsilon: f32,
) -> (Tensor<4>, [Tensor<1>; 2]) {
    let ([input, grad_output], weights) = ([input, grad_output].map(unwrapped), unwrapped(weight));
    let (channels, share) = (weights.len(), TOKENS_PER_TASK * weights.len());
    let tasks = [input.len().div_ceil(share), share];
    let (grad_input, parts) = build(input.len(), tasks, |task, grad_input| {
        let [mut standard, mut grad_weights, mut grad_biases] =
            [(); 3].map(|()| vec![0.0; channels]);
        let starts = (task * share..).step_by(channels).take(grad_input.remaining() / channels);
        vectorised(
            #[inline(always)]
            || {
                for start in starts {
                    let [token, grad] = [&input, &grad_output].map(|all| &all[start..][..channels]);
                    let inverse_std = standardise(token, &mut standard, epsilon);
                    let sums = grad_weights.iter_mut().zip(&mut grad_biases);
                    for ((weight, bias), (grad, x)) in sums.zip(grad.iter().zip(&standard)) {
                        (*weight, *bias) = (*weight + grad * x, *bias + grad);
                    }
                    let to = grad_input.take(channels);
                    for (to, (grad, weight)) in to.iter_mut().zip(grad.iter().zip(&*weights)) {
                        *to = grad * weight;
                    }
                    let mean = mean_of(to, to, |grad, _| grad);
                    let along = mean_of(to, &standard, |grad, x| grad * x);
                    for (to, x) in to.iter_mut().zip(&standard) {
                        *to = (*to - mean - x * along) * inverse_std;
                    }
                }
            },
        );
        [grad_weights, grad_biases]
    });
    let total = |which: usize| {
        let sum = |channel: usize| parts.iter().map(|part| part[which][channel]).sum();
        wrapped((0..channels).map(sum).collect(), [channels])
    };
    (wrapped(grad_input, input.dims()), [0, 1].map(total))
}
