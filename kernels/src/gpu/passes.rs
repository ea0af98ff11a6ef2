//! A layer's passes on a GPU: five launches forward, and seven backward.

use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;

use super::convolution::Convolution;
use super::norm::Norm;
use crate::layer::ConvBn;
use crate::maybe::Maybe;
use crate::passes::{Gradients, NeedsGrad, Operands, Passes, Results};

impl Passes for CubeBackend {
    fn infer(operands: Operands<Self>, shortcut: Maybe<Self>, layer: ConvBn) -> CubeTensor {
        Self::forward(operands, shortcut, layer).output
    }

    fn forward(operands: Operands<Self>, shortcut: Maybe<Self>, layer: ConvBn) -> Results<Self> {
        let convolved = Convolution { layer, operands: &operands }.forward();
        let norm = Norm { layer, operands: &operands, convolved: &convolved };
        if layer.training {
            norm.measure();
        }
        let output = norm.apply(shortcut.into_option().as_ref());
        Results { convolved, output, means: operands.means, variances: operands.variances }
    }

    fn backward(
        operands: Operands<Self>,
        convolved: CubeTensor,
        output: CubeTensor,
        gradients: Gradients<Self>,
        layer: ConvBn,
        needs_grad: NeedsGrad,
    ) -> Gradients<Self> {
        let norm = Norm { layer, operands: &operands, convolved: &convolved };
        let [grad_convolved, masked] = norm.backward(&output, gradients.output, &gradients.weights);
        let convolution = Convolution { layer, operands: &operands };
        convolution.grad_kernel(&grad_convolved, &gradients.weights);
        let accumulated = gradients.input.into_option();
        let input =
            needs_grad.input.then(|| convolution.grad_input(&grad_convolved, accumulated.as_ref()));
        Gradients { output: masked, input: Maybe::new(input), weights: gradients.weights }
    }
}
