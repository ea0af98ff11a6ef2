//! Takes a layer's passes from burn's tensors to plain slices.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use pulp::Arch;

use super::conv_bn::SliceConvBn;
use super::convolution::GradInput;
use super::norm::ReluMask;
use super::sums::Sums;
use super::{Contiguous, tensor, values_mut};
use crate::layer::Stages;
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
        placed @ Placed { layer, .. }: Placed,
    ) -> FlexTensor {
        if layer.stages != Stages::ConvNorm {
            return Self::forward(operands, shortcut, placed).output;
        }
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
        let (shape, shortcut) =
            (layer.geometry.output_shape(input.dims::<4>()[0]), contiguous(shortcut));
        let (convolved, sums) = match (layer.stages, layer.training) {
            (Stages::Conv | Stages::ConvBias, _) => {
                let output = tensor(pass.convolve_and_add(shortcut.as_deref()), shape);
                return Results {
                    convolved: given.clone(),
                    input: given,
                    output,
                    means,
                    variances,
                };
            }
            (Stages::Norm, training) => {
                (given.clone(), training.then(|| Sums::of_map(&input, layer.geometry.outputs)))
            }
            (Stages::ConvNorm, false) => (tensor(pass.convolve(), shape), None),
            (Stages::ConvNorm, true) => {
                let (convolved, sums) = pass.convolve_and_sum();
                (tensor(convolved, shape), Some(sums))
            }
        };
        if let Some(sums) = sums {
            pass.measure(sums, [&mut means, &mut variances].map(values_mut));
        }
        let norm = pass.norm([&Contiguous::of(&means), &Contiguous::of(&variances)]);
        let output = pass.normalise(&norm, &Contiguous::of(&convolved), shortcut.as_deref());
        Results { input: given, convolved, output: tensor(output, shape), means, variances }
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
        let wanted = match needs_grad.input {
            true => GradInput::Compute(accumulated.as_deref()),
            false => GradInput::Skip,
        };
        let gradient = values_mut(&mut gradients.weights);
        let grad_input = if layer.stages.normalises() {
            let (norm, convolved) = (pass.norm([&means, &variances]), Contiguous::of(&convolved));
            let grad_output = (values_mut(&mut gradients.output), mask);
            pass.backward(&norm, &convolved, grad_output, wanted, gradient)
        } else {
            pass.backward_without_norm(&Contiguous::of(&gradients.output), wanted, gradient)
        };
        Gradients {
            input: Maybe::new(needs_grad.input.then(|| tensor(grad_input, input.dims::<4>()))),
            ..gradients
        }
    }
}
