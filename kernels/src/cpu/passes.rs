//! Takes a layer's passes from burn's tensors to plain slices.

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use pulp::Arch;

use super::convolution::ToInput;
use super::norm::Gate;
use super::pass::Pass;
use super::{Dense, tensor, values_mut};
use crate::layer::Layer;
use crate::maybe::Maybe;
use crate::passes::{Operands, Passes, Results, Slopes, Wanted};

fn dense(tensor: Maybe<Flex>) -> Option<Dense> {
    tensor.into_option().as_ref().map(Dense::of)
}

impl Passes for Flex {
    fn infer(operands: Operands<Self>, shortcut: Maybe<Self>, layer: Layer) -> FlexTensor {
        let Operands { input, weights, means, variances } = &operands;
        let [input, weights, means, variances] = [input, weights, means, variances].map(Dense::of);
        let pass = Pass::new(Arch::new(), layer, &input, &weights);
        let output = pass.infer(&pass.norm([&means, &variances]), dense(shortcut).as_deref());
        tensor(output, layer.geometry.output_shape(input.dims::<4>()[0]))
    }

    fn forward(operands: Operands<Self>, shortcut: Maybe<Self>, layer: Layer) -> Results<Self> {
        let Operands { input, weights, mut means, mut variances } = operands;
        let [input, weights] = [&input, &weights].map(Dense::of);
        let pass = Pass::new(Arch::new(), layer, &input, &weights);
        let convolved = if layer.own_moments {
            pass.convolve_and_measure([&mut means, &mut variances].map(values_mut))
        } else {
            pass.convolve()
        };
        let norm = pass.norm([&Dense::of(&means), &Dense::of(&variances)]);
        let output = pass.normalise(&norm, &convolved, dense(shortcut).as_deref());
        let shape = layer.geometry.output_shape(input.dims::<4>()[0]);
        Results {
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
        mut slopes: Slopes<Self>,
        layer: Layer,
        wanted: Wanted,
    ) -> Slopes<Self> {
        let Operands { input, weights, means, variances } = &operands;
        let [input, weights, means, variances] = [input, weights, means, variances].map(Dense::of);
        let pass = Pass::new(Arch::new(), layer, &input, &weights);
        // Unless it is needed, the output's memory is free for the input's slope.
        let kept = (layer.rectify && wanted.shortcut).then(|| Dense::of(&output));
        drop(output);
        let gate = match &kept {
            Some(output) => Gate::Of(output),
            None if layer.rectify => Gate::Own,
            None => Gate::Everywhere,
        };
        let so_far = dense(slopes.input);
        let to_input = pass.backward(
            &pass.norm([&means, &variances]),
            &Dense::of(&convolved),
            (values_mut(&mut slopes.output), gate),
            if wanted.input { ToInput::Plus(so_far.as_deref()) } else { ToInput::Nothing },
            values_mut(&mut slopes.weights),
        );
        Slopes {
            input: Maybe::new(wanted.input.then(|| tensor(to_input, input.dims::<4>()))),
            ..slopes
        }
    }
}
