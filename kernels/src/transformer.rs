//! What a transformer has besides its linear layers: layer norm, GELU and self-attention.
//!
//! Each tensor is batch × 1 × tokens × channels, in f32. The plain versions are in the tests.

use burn::tensor::Tensor;

use crate::cpu;
#[cfg(feature = "gpu")]
use crate::gpu;

/// Calls a function's twin for the device of the first tensor.
macro_rules! twin {
    ($module:ident::$function:ident($first:expr $(, $other:expr)*)) => {{
        #[cfg(feature = "gpu")]
        if gpu::is_on_gpu(&$first) {
            return gpu::transformer::$function($first $(, $other)*);
        }
        cpu::$module::$function($first $(, $other)*)
    }};
}

/// Normalises each token's channels, then applies the weight and the bias in `affine`.
pub fn layer_norm(input: Tensor<4>, affine: [Tensor<1>; 2], epsilon: f32) -> Tensor<4> {
    twin!(layer_norm::layer_norm(input, affine, epsilon))
}

/// The gradients of its input, and of its weight and bias.
pub fn layer_norm_backward(
    input: Tensor<4>,
    weight: Tensor<1>,
    grad_output: Tensor<4>,
    epsilon: f32,
) -> (Tensor<4>, [Tensor<1>; 2]) {
    twin!(layer_norm::layer_norm_backward(input, weight, grad_output, epsilon))
}

/// x Φ(x).
pub fn gelu(input: Tensor<4>) -> Tensor<4> {
    twin!(gelu::gelu(input))
}

/// The gradient of its input.
pub fn gelu_backward(input: Tensor<4>, grad_output: Tensor<4>) -> Tensor<4> {
    twin!(gelu::gelu_backward(input, grad_output))
}

/// softmax(QKᵀ/√d) V for each of the `heads`. A token of `packed` holds its queries, keys and values
/// in turn, as PyTorch's `in_proj_weight` gives them.
///
/// Returns the output, and the softmax's weights as batch × heads × keys × queries.
pub fn attention(packed: Tensor<4>, heads: usize) -> [Tensor<4>; 2] {
    twin!(attention::attention(packed, heads))
}

/// The gradient of `packed`, given the `weights` that [`attention`] returned.
pub fn attention_backward(
    packed: Tensor<4>,
    weights: Tensor<4>,
    grad_output: Tensor<4>,
) -> Tensor<4> {
    twin!(attention::attention_backward(packed, weights, grad_output))
}

#[cfg(test)]
mod tests {
    use burn::tensor::activation::{self, softmax};
    use burn::tensor::{Device, module};

    use super::*;
    use crate::test_device::{device, values};
    use crate::twin_tests::{assert_close, random};

    /// Batch, tokens, channels and heads. The last has several tasks, and more than one panel.
    const SIZES: [[usize; 4]; 3] = [[1, 1, 3, 3], [2, 7, 10, 2], [9, 65, 192, 3]];

    /// The output of `plain` on the CPU, and the gradient of its input, by burn's autodiff.
    fn by_autodiff(input: [usize; 4], plain: impl FnOnce(Tensor<4>) -> Tensor<4>) -> Vec<Vec<f32>> {
        let x = (random(0, input, &Device::flex()) * 3.0).autodiff().require_grad();
        let output = plain(x.clone());
        let grad_output = random(1, output.dims(), &Device::flex()).autodiff();
        let gradients = (output.clone() * grad_output).sum().backward();
        vec![values(output), values(x.grad(&gradients).unwrap())]
    }

    fn given(input: [usize; 4], output: [usize; 4]) -> [Tensor<4>; 2] {
        [random(0, input, &device()) * 3.0, random(1, output, &device())]
    }

    #[test]
    fn gelu_and_its_gradient_are_burns() {
        for [batch, tokens, channels, _] in SIZES {
            let shape = [batch, 1, tokens, channels];
            let [input, grad_output] = given(shape, shape);
            let found = [gelu(input.clone()), gelu_backward(input, grad_output)].map(values);
            assert_close(&found, &by_autodiff(shape, activation::gelu), 1e-5, shape);
        }
    }

    #[test]
    fn gelu_is_flat_far_out_and_lets_an_overflow_through() {
        let input = crate::transfer::upload(&[-1e4, 1e4, f32::NAN], &device()).unsqueeze();
        let found = values(gelu(input));
        assert!(found[0].abs() < 1e-30 && found[1] == 1e4 && found[2].is_nan(), "{found:?}");
    }

    #[test]
    fn layer_norm_and_its_gradients_are_burns() {
        for [batch, tokens, channels, _] in SIZES {
            let shape = [batch, 1, tokens, channels];
            let affine = |device: &Device| [2, 3].map(|seed| random(seed, [channels], device));
            let [weight, bias] = affine(&Device::flex());
            let mut expected = by_autodiff(shape, |x| {
                module::layer_norm(x, weight.clone().autodiff(), Some(bias.clone().autodiff()), 0.5)
            });
            let [x, grad_output] = [0, 1].map(|seed| random(seed, shape, &Device::flex()));
            let [weight, bias] = [weight, bias].map(|it| it.autodiff().require_grad());
            let output =
                module::layer_norm((x * 3.0).autodiff(), weight.clone(), Some(bias.clone()), 0.5);
            let gradients = (output * grad_output.autodiff()).sum().backward();
            expected.extend([weight, bias].map(|it| values(it.grad(&gradients).unwrap())));

            let ([input, grad_output], [weight, bias]) = (given(shape, shape), affine(&device()));
            let output = layer_norm(input.clone(), [weight.clone(), bias], 0.5);
            let (grad_input, grad_affine) = layer_norm_backward(input, weight, grad_output, 0.5);
            let found = [[output, grad_input].map(values), grad_affine.map(values)].concat();
            assert_close(&found, &expected, 1e-5, shape);
        }
    }

    #[test]
    fn attention_and_its_gradient_are_those_of_plain_products() {
        for size @ [batch, tokens, channels, heads] in SIZES {
            let [input, output] = [3, 1].map(|parts| [batch, 1, tokens, parts * channels]);
            let expected = by_autodiff(input, |packed| {
                let [queries, keys, values] = [0, 1, 2].map(|part| {
                    let own = packed.clone().narrow(3, part * channels, channels);
                    own.reshape([batch, tokens, heads, channels / heads]).swap_dims(1, 2)
                });
                let scores = queries.matmul(keys.transpose()) / ((channels / heads) as f64).sqrt();
                softmax(scores, 3).matmul(values).swap_dims(1, 2).reshape(output)
            });
            let [packed, grad_output] = given(input, output);
            let [output, weights] = attention(packed.clone(), heads);
            let found = [output, attention_backward(packed, weights, grad_output)].map(values);
            assert_close(&found, &expected, 2e-5, size);
        }
    }
}
