//! Puts the CPU batch norm's gradient into burn's graph.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, AutodiffBackend, Flex};

use super::{Dense, Norm, Normalise, Options, Shortcut, norm, tensor};

impl<C: CheckpointStrategy> Normalise for Autodiff<Flex, C> {
    fn moments(input: FloatTensor<Self>) -> (FloatTensor<Self>, FloatTensor<Self>) {
        let (mean, variance) = Flex::moments(input.into_primitive());
        (Self::from_inner(mean), Self::from_inner(variance))
    }

    fn normalise(
        input: FloatTensor<Self>,
        weight: FloatTensor<Self>,
        bias: FloatTensor<Self>,
        mean: FloatTensor<Self>,
        variance: FloatTensor<Self>,
        shortcut: Shortcut<Self>,
        options: Options,
    ) -> FloatTensor<Self> {
        // The number of parents is fixed, so without a shortcut the bias stands in, and gets nothing.
        let parents =
            [&input, &weight, &bias, shortcut.tensor().unwrap_or(&bias)].map(|it| it.node());
        let [input, weight, bias, mean, variance] =
            [input, weight, bias, mean, variance].map(|it| it.into_primitive());
        let norm = Norm::new(&Dense::of(&weight), &Dense::of(&mean), &Dense::of(&variance));
        let (kept_input, has_shortcut) = (Dense::of(&input), shortcut.tensor().is_some());
        let shortcut = Shortcut::of(shortcut.tensor().map(|it| it.primitive().clone()));
        let output = Flex::normalise(input, weight, bias, mean, variance, shortcut, options);
        let rectified = options.rectify.then(|| Dense::of(&output));
        match NormGradient.prepare::<C>(parents).compute_bound().stateful() {
            OpsKind::Tracked(op) => op.finish(
                NormState { norm, input: kept_input, rectified, has_shortcut, options },
                output,
            ),
            OpsKind::UnTracked(op) => op.finish(output),
        }
    }
}

#[derive(Debug)]
struct NormGradient;

#[derive(Clone, Debug)]
struct NormState {
    norm: Norm,
    input: Dense,
    /// The output, if ReLU was applied. The next layer keeps it anyway, so this mask is free.
    rectified: Option<Dense>,
    has_shortcut: bool,
    options: Options,
}

impl Backward<Flex, 4> for NormGradient {
    type State = NormState;

    fn backward(self, op: Ops<Self::State, 4>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let NormState { norm, input, rectified, has_shortcut, options } = op.state;
        let shape = input.dims::<4>();
        let mut slope = gradients.consume::<Flex>(&op.node).to_contiguous();
        if let Some(output) = rectified {
            norm::mask(&mut slope.storage_mut()[..output.len()], &output);
        }
        let [of_input, of_weight, of_bias] =
            norm.backward(&input, &Dense::of(&slope), options.own_moments);
        let parts = [
            Some(tensor(of_input, shape)),
            Some(tensor(of_weight, [shape[3]])),
            Some(tensor(of_bias, [shape[3]])),
            has_shortcut.then_some(slope),
        ];
        for (node, part) in op.parents.into_iter().zip(parts) {
            if let Some((node, part)) = node.zip(part) {
                gradients.register::<Flex>(node.id, part);
            }
        }
    }
}
