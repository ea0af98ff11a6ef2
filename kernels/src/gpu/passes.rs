//! A layer's passes on a GPU: three launches forward and six backward, and one more for each sum that
//! is split.

use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;

use super::convolution::{Convolution, pack};
use super::norm::Norm;
use super::rounding::as_stored;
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
        let (convolved, moments) = Convolution { placed, operands: &operands }.forward();
        let norm = Norm { layer, operands: &operands, convolved: &convolved };
        if let Some(moments) = moments {
            norm.measure(&moments);
        }
        let shortcut = shortcut.into_option().map(|map| as_stored(map, layer.half));
        let output = norm.apply(shortcut.as_ref());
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
        let [grad_convolved, grad_shortcut] =
            norm.backward(&output, grad_output, &weights, needs_grad.shortcut);
        let convolution = Convolution { placed, operands: &operands };
        convolution.grad_kernel(&grad_convolved, &weights);
        let accumulated = gradients.input.into_option().map(|map| as_stored(map, layer.half));
        let input =
            needs_grad.input.then(|| convolution.grad_input(&grad_convolved, accumulated.as_ref()));
        Gradients { output: grad_shortcut, input: Maybe::new(input), weights }
    }
}
