//! A layer's passes on a GPU: five launches forward, and seven back.

use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;

use super::convolution::Convolution;
use super::norm::Norm;
use crate::layer::Layer;
use crate::maybe::Maybe;
use crate::passes::{Operands, Passes, Results, Slopes, Wanted};

impl Passes for CubeBackend {
    fn infer(operands: Operands<Self>, shortcut: Maybe<Self>, layer: Layer) -> CubeTensor {
        Self::forward(operands, shortcut, layer).output
    }

    fn forward(operands: Operands<Self>, shortcut: Maybe<Self>, layer: Layer) -> Results<Self> {
        let convolved = Convolution { layer, operands: &operands }.forward();
        let norm = Norm { layer, operands: &operands, convolved: &convolved };
        if layer.own_moments {
            norm.measure();
        }
        let output = norm.apply(shortcut.into_option().as_ref());
        Results { convolved, output, means: operands.means, variances: operands.variances }
    }

    fn backward(
        operands: Operands<Self>,
        convolved: CubeTensor,
        output: CubeTensor,
        slopes: Slopes<Self>,
        layer: Layer,
        wanted: Wanted,
    ) -> Slopes<Self> {
        let norm = Norm { layer, operands: &operands, convolved: &convolved };
        let [slope, gated] = norm.backward(&output, slopes.output, &slopes.weights);
        let convolution = Convolution { layer, operands: &operands };
        convolution.to_kernel(&slope, &slopes.weights);
        let so_far = slopes.input.into_option();
        let input = wanted.input.then(|| convolution.to_input(&slope, so_far.as_ref()));
        Slopes { output: gated, input: Maybe::new(input), weights: slopes.weights }
    }
}
