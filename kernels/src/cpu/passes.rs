//! Takes a layer's passes from burn's tensors to plain slices.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use pulp::Arch;

use super::conv_bn::SliceConvBn;
use super::convolution::GradInput;
use super::norm::ReluMask;
use super::{Contiguous, tensor, values_mut};
use crate::maybe::Maybe;
use crate::passes::{Gradients, NeedsGrad, Operands, Passes, Placed, Results};

fn contiguous(tensor: Maybe<Flex>) -> Option<Contiguous> {
    tensor.into_option().as_ref().map(Contiguous::of)
}

impl Passes for Flex {
    /// Each layer packs its own, as its way of convolving needs.
    fn pack(weights: FlexTensor, _: &[Placed]) -> FlexTensor {
        weights
    }

    fn infer(
        operands: Operands<Self>,
        shortcut: Maybe<Self>,
        Placed { layer, .. }: Placed,
    ) -> FlexTensor {
        let Operands { input, weights, means, variances, .. } = &operands;
        let [input, weights, means, variances] =
            [input, weights, means, variances].map(Contiguous::of);
        let pass = SliceConvBn::new(Arch::new(), layer, &input, &weights);
        let output = pass.infer(&pass.norm([&means, &variances]), contiguous(shortcut).as_deref());
        tensor(output, layer.geometry.output_shape(input.dims::<4>()[0]))
    }

    fn forward(
        operands: Operands<Self>,
        shortcut: Maybe<Self>,
        Placed { layer, .. }: Placed,
    ) -> Results<Self> {
        let Operands { input: given, weights, mut means, mut variances, .. } = operands;
        let [input, weights] = [&given, &weights].map(Contiguous::of);
        let pass = SliceConvBn::new(Arch::new(), layer, &input, &weights);
        let convolved = if layer.training {
            pass.convolve_and_measure([&mut means, &mut variances].map(values_mut))
        } else {
            pass.convolve()
        };
        let norm = pass.norm([&Contiguous::of(&means), &Contiguous::of(&variances)]);
        let output = pass.normalise(&norm, &convolved, contiguous(shortcut).as_deref());
        let shape = layer.geometry.output_shape(input.dims::<4>()[0]);
        Results {
            input: given,
            convolved: tensor(convolved, shape),
            output: tensor(output, shape),
            means,
            variances,
        }
    }

    fn backward(
        operands: Operands<Self>,
        convolved: FlexTensor,
        output: FlexTensor,
        mut gradients: Gradients<Self>,
        Placed { layer, .. }: Placed,
        needs_grad: NeedsGrad,
    ) -> Gradients<Self> {
        let Operands { input, weights, means, variances, .. } = &operands;
        let [input, weights, means, variances] =
            [input, weights, means, variances].map(Contiguous::of);
        let pass = SliceConvBn::new(Arch::new(), layer, &input, &weights);
        // Unless it is needed, the output's memory is free for the input's gradient.
        let saved = (layer.relu && needs_grad.shortcut).then(|| Contiguous::of(&output));
        drop(output);
        let mask = match &saved {
            Some(output) => ReluMask::Output(output),
            None if layer.relu => ReluMask::Recomputed,
            None => ReluMask::None,
        };
        let accumulated = contiguous(gradients.input);
        let grad_input = pass.backward(
            &pass.norm([&means, &variances]),
            &Contiguous::of(&convolved),
            (values_mut(&mut gradients.output), mask),
            if needs_grad.input {
                GradInput::Compute(accumulated.as_deref())
            } else {
                GradInput::Skip
            },
            values_mut(&mut gradients.weights),
        );
        Gradients {
            input: Maybe::new(needs_grad.input.then(|| tensor(grad_input, input.dims::<4>()))),
            ..gradients
        }
    }
}
