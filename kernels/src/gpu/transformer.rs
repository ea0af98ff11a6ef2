//! The GPU twins of layer norm, GELU and self-attention, in burn's operations. They are not tuned.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;

use super::linear::batched_product as product;

/// The tokens at mean 0 and variance 1, and the factor that each took.
fn standardised(input: Tensor<4>, epsilon: f32) -> [Tensor<4>; 2] {
    let centred = input.clone() - input.mean_dim(3);
    let inverse_std = (centred.clone().square().mean_dim(3) + epsilon).sqrt().recip();
    [centred * inverse_std.clone(), inverse_std]
}

pub(crate) fn layer_norm(
    input: Tensor<4>,
    [weight, bias]: [Tensor<1>; 2],
    epsilon: f32,
) -> Tensor<4> {
    let [standard, _] = standardised(input, epsilon);
    standard * weight.unsqueeze() + bias.unsqueeze()
}

pub(crate) fn layer_norm_backward(
    input: Tensor<4>,
    weight: Tensor<1>,
    grad_output: Tensor<4>,
    epsilon: f32,
) -> (Tensor<4>, [Tensor<1>; 2]) {
    let [standard, inverse_std] = standardised(input, epsilon);
    let grad = grad_output.clone() * weight.unsqueeze();
    let along = (grad.clone() * standard.clone()).mean_dim(3);
    let grad_input = (grad.clone() - grad.mean_dim(3) - standard.clone() * along) * inverse_std;
    let over_tokens = |terms: Tensor<4>| terms.sum_dim(2).sum_dim(0).flatten(0, 3);
    (grad_input, [grad_output.clone() * standard, grad_output].map(over_tokens))
}

/// The normal distribution's Φ.
fn below(x: Tensor<4>) -> Tensor<4> {
    ((x * FRAC_1_SQRT_2).erf() + 1.0) * 0.5
}

pub(crate) fn gelu(input: Tensor<4>) -> Tensor<4> {
    below(input.clone()) * input
}

pub(crate) fn gelu_backward(input: Tensor<4>, grad_output: Tensor<4>) -> Tensor<4> {
    let density = (input.clone().square() * -0.5).exp() / (2.0 * PI).sqrt();
    (below(input.clone()) + input * density) * grad_output
}

/// Tokens of `N` parts, with each part as batch × heads × tokens × a head's channels.
fn split<const N: usize>(tensor: Tensor<4>, heads: usize) -> [Tensor<4>; N] {
    let [batch, _, tokens, width] = tensor.dims();
    let all = tensor.reshape([batch, tokens, N * heads, width / (N * heads)]).swap_dims(1, 2);
    std::array::from_fn(|part| all.clone().narrow(1, part * heads, heads))
}

/// Undoes [`split`], once the parts are one after another.
fn joined(tensor: Tensor<4>) -> Tensor<4> {
    let [batch, heads, tokens, channels] = tensor.dims();
    tensor.swap_dims(1, 2).reshape([batch, 1, tokens, heads * channels])
}

pub(crate) fn attention(packed: Tensor<4>, heads: usize) -> [Tensor<4>; 2] {
    let [queries, keys, values] = split(packed, heads);
    let root = (keys.dims()[3] as f64).sqrt();
    let weights = softmax(product(keys, queries.transpose()) / root, 2);
    [joined(product(weights.clone().transpose(), values)), weights]
}

pub(crate) fn attention_backward(
    packed: Tensor<4>,
    weights: Tensor<4>,
    grad_output: Tensor<4>,
) -> Tensor<4> {
    let heads = weights.dims()[1];
    let ([queries, keys, values], [grad]) = (split(packed, heads), split(grad_output, heads));
    let weighted = product(values, grad.clone().transpose()) * weights.clone();
    let root = (keys.dims()[3] as f64).sqrt();
    let scores = (weighted.clone() - weights.clone() * weighted.sum_dim(2)) / root;
    let factors = [[scores.clone().transpose(), keys], [scores, queries], [weights, grad]];
    joined(Tensor::cat(factors.map(|[left, right]| product(left, right)).into(), 1))
}
