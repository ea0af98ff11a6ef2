//! A fully connected layer, which reads its parameters where they lie in the flat weights.

use std::ops::Range;

use burn::tensor::Tensor;

#[cfg(feature = "gpu")]
use crate::gpu;

/// The places of a layer's parameters in the flat weights.
#[derive(Clone, Debug)]
pub struct Linear {
    /// Its matrix: outputs × inputs.
    pub weight: Range<usize>,
    /// One for each output.
    pub bias: Range<usize>,
}

impl Linear {
    /// From rows × inputs to rows × outputs.
    pub fn forward(&self, input: Tensor<2>, weights: &Tensor<1>) -> Tensor<2> {
        #[cfg(feature = "gpu")]
        if gpu::is_on_gpu(weights) {
            let starts = [self.weight.start, self.bias.start];
            return gpu::linear::forward(input, weights.clone(), starts, self.bias.len());
        }
        input.matmul(self.matrix(weights).transpose())
            + weights.clone().slice(self.bias.clone()).unsqueeze()
    }

    /// Fills this layer's parts of the flat `grad_weights`, which must be zero there and have no clone.
    /// Returns that, and the input's gradient if it `needs_grad`.
    pub fn backward(
        self,
        (input, weights): (Tensor<2>, &Tensor<1>),
        grad_output: Tensor<2>,
        grad_weights: Tensor<1>,
        needs_grad: bool,
    ) -> (Tensor<1>, Option<Tensor<2>>) {
        #[cfg(feature = "gpu")]
        if gpu::is_on_gpu(weights) {
            let (grad_weights, grad_input) = gpu::linear::backward(
                [input, grad_output],
                [weights.clone(), grad_weights],
                [self.weight.start, self.bias.start],
            );
            return (grad_weights, needs_grad.then_some(grad_input));
        }
        let grad_input = needs_grad.then(|| grad_output.clone().matmul(self.matrix(weights)));
        let grad_weights = grad_weights
            .slice_assign(self.weight, grad_output.clone().transpose().matmul(input).flatten(0, 1))
            .slice_assign(self.bias, grad_output.sum_dim(0).flatten(0, 1));
        (grad_weights, grad_input)
    }

    fn matrix(&self, weights: &Tensor<1>) -> Tensor<2> {
        let outputs = self.bias.len();
        weights.clone().slice(self.weight.clone()).reshape([outputs, self.weight.len() / outputs])
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::test_device::{device, values};
    use crate::twin_tests::{assert_close, random};

    #[test]
    fn the_gradients_are_those_of_autodiff_and_touch_no_other_layers() {
        for [rows, inputs, outputs] in [[1, 1, 2], [5, 37, 3], [70, 9, 100]] {
            let end = 3 + inputs * outputs;
            let layer = Linear { weight: 3..end, bias: end + 2..end + 2 + outputs };
            let given = |device: &Device| {
                let maps =
                    [inputs, outputs].map(|width| random(width as u64, [rows, width], device));
                (maps, random(0, [layer.bias.end + 4], device))
            };
            let ([input, grad_output], weights) = given(&Device::flex());
            let (input, weights) =
                (input.autodiff().require_grad(), weights.autodiff().require_grad());
            let matrix = weights.clone().slice(3..end).reshape([1, outputs, inputs]);
            let output = (input.clone().unsqueeze_dim(1) * matrix).sum_dim(2).squeeze_dim::<2>(2)
                + weights.clone().slice(layer.bias.clone()).unsqueeze();
            let gradients = (output.clone() * grad_output.autodiff()).sum().backward();
            let expected = [
                values(output),
                values(weights.grad(&gradients).unwrap()),
                values(input.grad(&gradients).unwrap()),
            ];

            let ([input, grad_output], weights) = given(&device());
            let output = layer.forward(input.clone(), &weights);
            let (gradient, grad_input) =
                layer.backward((input, &weights), grad_output, weights.zeros_like(), true);
            let found = [values(output), values(gradient), values(grad_input.unwrap())];
            assert_close(&found, &expected, 1e-5, [rows, inputs, outputs]);
        }
    }
}
