//! The backward pass: each operation of a forward pass leaves its backward function on a tape.
//!
//! burn's autodiff over the whole network would keep one gradient for each parameter, to be joined
//! afterwards, and would add the gradients of a branch and its shortcut in a kernel of their own.

use burn::tensor::Tensor;
use flatlab_kernels::passes::{Moments, Weights};
use flatlab_kernels::transfer::widen;

use super::graph::INPUT;

/// What backward functions read, and the gradients that they pass to each other.
pub(super) struct BackwardPass {
    pub(super) weights: Weights,
    pub(super) moments: Moments,
    /// For each node, the gradient of its output so far.
    grad_outputs: Vec<Option<Tensor<4>>>,
}

impl BackwardPass {
    pub(super) fn take(&mut self, node: usize) -> Option<Tensor<4>> {
        self.grad_outputs[node].take()
    }

    pub(super) fn accumulate(&mut self, node: usize, gradient: Tensor<4>) {
        if node != INPUT {
            let add = |new, earlier| widen(new) + widen(earlier);
            self.grad_outputs[node] = Some(self.take(node).into_iter().fold(gradient, add));
        }
    }
}

/// Is given the gradient of its node's output, and the flat gradient of the weights. It fills its own
/// part of the latter and returns it, since a second owner would make that a copy.
type BackwardFunction = Box<dyn FnOnce(&mut BackwardPass, Tensor<4>, Tensor<1>) -> Tensor<1>>;

/// `None` in a pass that will not be differentiated.
pub(super) struct Tape(Option<Vec<(usize, BackwardFunction)>>);

impl Tape {
    pub(super) fn new(is_recording: bool) -> Self {
        Self(is_recording.then(Vec::new))
    }

    pub(super) fn is_recording(&self) -> bool {
        self.0.is_some()
    }

    /// `backward` is given its gradient in f32.
    pub(super) fn record(
        &mut self,
        node: usize,
        backward: impl FnOnce(&mut BackwardPass, Tensor<4>, Tensor<1>) -> Tensor<1> + 'static,
    ) {
        self.record_any_type(node, |pass, grad_output, grad_weights| {
            backward(pass, widen(grad_output), grad_weights)
        });
    }

    /// The same, for a function that also takes the f16 in which a GPU's convolutions leave it.
    pub(super) fn record_any_type(
        &mut self,
        node: usize,
        backward: impl FnOnce(&mut BackwardPass, Tensor<4>, Tensor<1>) -> Tensor<1> + 'static,
    ) {
        if let Some(functions) = &mut self.0 {
            functions.push((node, Box::new(backward)));
        }
    }

    /// For one `input` and no parameters: `backward` maps the output's gradient to the input's.
    pub(super) fn record_unary(
        &mut self,
        node: usize,
        input: usize,
        backward: impl FnOnce(Tensor<4>) -> Tensor<4> + 'static,
    ) {
        self.record(node, move |pass, grad_output, grad_weights| {
            pass.accumulate(input, backward(grad_output));
            grad_weights
        });
    }

    /// The flat gradient of the weights, given that of the last node's output.
    pub(super) fn backward(
        self,
        weights: Weights,
        moments: Moments,
        grad_output: Tensor<4>,
    ) -> Tensor<1> {
        let last = self.0.iter().flatten().next_back().expect("a layer was recorded").0;
        let mut grad_outputs = vec![None; last];
        grad_outputs.push(Some(grad_output));
        self.unwind(weights, moments, grad_outputs).0
    }

    /// The same, given what is known of each node's gradient. Those of the nodes that are not on the
    /// tape come back with the recorded nodes' shares added.
    pub(super) fn unwind(
        self,
        weights: Weights,
        moments: Moments,
        grad_outputs: Vec<Option<Tensor<4>>>,
    ) -> (Tensor<1>, Vec<Option<Tensor<4>>>) {
        let mut grad_weights = Tensor::zeros(weights.flat().dims(), &weights.flat().device());
        let mut pass = BackwardPass { weights, moments, grad_outputs };
        for (node, backward) in self.0.into_iter().flatten().rev() {
            let grad_output = pass.take(node).expect("every node reaches the logits");
            grad_weights = backward(&mut pass, grad_output, grad_weights);
        }
        (grad_weights, pass.grad_outputs)
    }
}
