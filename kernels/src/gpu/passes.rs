//! A layer's passes on a GPU: three launches forward and six backward, and one more for each sum that
//! is split.

use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;

use super::convolution::{Convolution, pack};
use super::maps;
use super::norm::Norm;
use super::rounding::as_stored;
use crate::layer::Stages;
use crate::maybe::Maybe;
use crate::passes::{Gradients, NeedsGrad, Operands, Passes, Placed, Results};

impl Passes for CubeBackend {
    fn pack(weights: CubeTensor, layers: &[Placed]) -> CubeTensor {
        pack(&weights, layers)
    }

    fn infer(operands: Operands<Self>, shortcut: Maybe<Self>, placed: Placed) -> CubeTensor {
        Self::forward(operands, shortcut, placed).output
    }

    fn forward(operands: Operands<Self>, shortcut: Maybe<Self>, placed: Placed) -> Results<Self> {
        let layer = placed.layer;
        let operands = Operands { input: as_stored(operands.input, layer.half), ..operands };
        let (convolved, moments) = match layer.stages.convolves() {
            true => Convolution { placed, operands: &operands }.forward(),
            false => {
                (operands.input.clone(), layer.training.then(|| maps::moments(&operands.input)))
            }
        };
        let shortcut = shortcut.into_option().map(|map| as_stored(map, layer.half));
        let (output, convolved) = if layer.stages.normalises() {
            let norm = Norm { layer, operands: &operands, convolved: &convolved };
            moments.iter().for_each(|moments| norm.measure(moments));
            (norm.apply(shortcut.as_ref()), convolved)
        } else {
            let has_bias = layer.stages == Stages::ConvBias;
            let biases = has_bias.then_some((&operands.weights, layer.bias));
            (maps::sum(convolved, shortcut.as_ref(), biases), operands.input.clone())
        };
        let Operands { input, means, variances, .. } = operands;
        Results { input, convolved, output, means, variances }
    }

    fn backward(
        operands: Operands<Self>,
        convolved: CubeTensor,
        output: CubeTensor,
        gradients: Gradients<Self>,
        placed: Placed,
        needs_grad: NeedsGrad,
    ) -> Gradients<Self> {
        let (layer, weights) = (placed.layer, gradients.weights);
        let norm = Norm { layer, operands: &operands, convolved: &convolved };
        let grad_output = as_stored(gradients.output, layer.half);
        if layer.stages == Stages::ConvBias {
            maps::add_channel_sums(&grad_output, &weights, layer.bias);
        }
        let [grad_convolved, grad_shortcut] = match layer.stages.normalises() {
            true => norm.backward(&output, grad_output, &weights, needs_grad.shortcut),
            false => [grad_output.clone(), grad_output],
        };
        let accumulated = gradients.input.into_option().map(|map| as_stored(map, layer.half));
        let input = if layer.stages.convolves() {
            let convolution = Convolution { placed, operands: &operands };
            convolution.grad_kernel(&grad_convolved, &weights);
            needs_grad.input.then(|| convolution.grad_input(&grad_convolved, accumulated.as_ref()))
        } else {
            needs_grad.input.then(|| maps::sum(grad_convolved, accumulated.as_ref(), None))
        };
        Gradients { output: grad_shortcut, input: Maybe::new(input), weights }
    }
}
