//! Runs a graph on tensors, as a function of the flat weights.

use burn::tensor::Tensor;
use flatlab_kernels::passes::{Moments, Weights};
use flatlab_kernels::transfer::widen;

use super::graph::Graph;
use super::masks::Masking;
use super::operations::{ForwardPass, Value};
use super::statistics::{Norm, Statistics};
use super::tape::Tape;
use crate::recipe::Precision;

impl Graph {
    /// The logits of `images`, at the flat `weights`.
    pub(crate) fn forward(
        &self,
        weights: &Tensor<1>,
        norm: Norm<'_>,
        masking: Masking<'_>,
        precision: Precision,
        images: Tensor<4>,
    ) -> Tensor<2> {
        self.run(weights, norm, masking, precision, images, Tape::new(false)).logits
    }

    /// The same pass, ready to be differentiated.
    pub(crate) fn track(
        &self,
        weights: &Tensor<1>,
        norm: Norm<'_>,
        masking: Masking<'_>,
        precision: Precision,
        images: Tensor<4>,
    ) -> Tracked {
        self.run(weights, norm, masking, precision, images, Tape::new(true))
    }

    fn run(
        &self,
        weights: &Tensor<1>,
        norm: Norm<'_>,
        masking: Masking<'_>,
        precision: Precision,
        images: Tensor<4>,
        tape: Tape,
    ) -> Tracked {
        let moments = Some(match &norm {
            Norm::Running(running) => [running.means.clone(), running.variances.clone()],
            Norm::Batch(_) => {
                [(); 2].map(|()| Tensor::empty([self.norm_channels()], &weights.device()))
            }
        });
        let (training, half) = (matches!(norm, Norm::Batch(_)), precision == Precision::Mixed);
        let weights = Weights::new(weights.clone(), self.convolutions(), half);
        let mut pass = ForwardPass { weights: &weights, moments, training, half, masking, tape };
        let (mut outputs, mut readers) = (vec![Some(images)], self.readers());
        for (index, node) in self.nodes.iter().enumerate().skip(1) {
            // The last reader takes a tensor with it, so that its memory is freed.
            let mut read = |node: usize| {
                readers[node] -= 1;
                let tensor =
                    if readers[node] == 0 { outputs[node].take() } else { outputs[node].clone() };
                Value { tensor: tensor.expect("it had a reader left"), node }
            };
            let (input, shortcut) = (read(node.inputs[0]), node.inputs.get(1).copied().map(read));
            outputs.push(Some(pass.apply(index, &node.op, input, shortcut)));
        }
        let logits = outputs.pop().flatten().expect("nothing reads the last node").flatten(1, 3);

        let moments = pass.take_moments();
        if let Norm::Batch(seen) = norm {
            let [means, variances] = moments.clone();
            *seen = (!self.norms.is_empty()).then_some(Statistics { means, variances });
        }
        Tracked { logits: widen(logits), tape: pass.tape, weights, moments }
    }
}

/// Logits, with what their backward pass needs.
pub(crate) struct Tracked {
    logits: Tensor<2>,
    tape: Tape,
    weights: Weights,
    moments: Moments,
}

impl Tracked {
    pub(crate) fn logits(&self) -> Tensor<2> {
        self.logits.clone()
    }

    /// The loss's gradient in the flat weights, given its gradient in the logits.
    pub(crate) fn backward(self, grad_logits: Tensor<2>) -> Tensor<1> {
        let [rows, classes] = grad_logits.dims();
        self.tape.backward(self.weights, self.moments, grad_logits.reshape([rows, 1, 1, classes]))
    }
}
