//! Each operation on tensors, with the backward function that it leaves on the tape.
//!
//! `autodiff` has burn find that function, at the price of three more passes over the output. The
//! operations that every step runs are spared those, and have theirs written out.

use std::ops::Range;

use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use burn::tensor::module::{max_pool2d_with_indices, max_pool2d_with_indices_backward};
use burn::tensor::ops::MaxPoolOptions;
use flatlab_kernels::layer::{ConvBn, TO_CHANNELS_FIRST, TO_CHANNELS_LAST};
use flatlab_kernels::linear::Linear;
use flatlab_kernels::passes::{Moments, NeedsGrad, Weights};
use flatlab_kernels::transfer::widen;
use flatlab_kernels::transformer;

use super::graph::{INPUT, Op};
use super::masks::Masking;
use super::tape::Tape;

/// A feature map, and the node that made it.
pub(super) struct Value {
    pub(super) tensor: Tensor<4>,
    pub(super) node: usize,
}

pub(super) struct ForwardPass<'a, 'm> {
    pub(super) weights: &'a Weights,
    /// Absent only while a layer has them.
    pub(super) moments: Option<Moments>,
    /// Whether each batch norm takes its batch's moments, and writes them there.
    pub(super) training: bool,
    /// Whether convolutions round their factors to f16. On a GPU, their outputs are then f16 too.
    pub(super) half: bool,
    pub(super) masking: Masking<'m>,
    pub(super) tape: Tape,
}

impl ForwardPass<'_, '_> {
    /// The output of `node`.
    pub(super) fn apply(
        &mut self,
        node: usize,
        op: &Op,
        input: Value,
        shortcut: Option<Value>,
    ) -> Tensor<4> {
        // Only a convolution reads f16.
        let readable = |value: Value| match op {
            Op::ConvBn(_) => value,
            _ => Value { tensor: widen(value.tensor), ..value },
        };
        let (input, shortcut) = (readable(input), shortcut.map(readable));
        match op.clone() {
            Op::Input => input.tensor,
            Op::ConvBn(layer) => self.conv_bn(node, layer, input, shortcut),
            Op::LayerNorm { weight, bias, epsilon } => {
                self.layer_norm(node, [weight, bias], epsilon, input)
            }
            Op::Gelu => self.gelu(node, input),
            Op::Attention { heads } => self.attention(node, heads, input),
            Op::Linear { weight, bias } => self.linear(node, Linear { weight, bias }, input),
            Op::Relu => self.relu(node, input),
            Op::Add => self.add(node, input, shortcut.expect("a sum has two inputs")),
            Op::MaxPool { size, padding } => self.max_pool(node, size, padding, input),
            Op::GlobalAveragePool => self.global_average_pool(node, input),
            Op::Custom { parameters, function, .. } => {
                self.autodiff(node, parameters, input, &*function)
            }
        }
    }

    pub(super) fn take_moments(&mut self) -> Moments {
        self.moments.take().expect("the last layer gave them back")
    }

    /// Runs a `function` of the input and some parameters, which burn differentiates.
    fn autodiff(
        &mut self,
        node: usize,
        places: Vec<Range<usize>>,
        input: Value,
        function: impl FnOnce(Tensor<4>, Vec<Tensor<1>>) -> Tensor<4>,
    ) -> Tensor<4> {
        let parameters =
            places.iter().map(|place| self.weights.flat().clone().slice(place.clone()));
        if !self.tape.is_recording() {
            return function(input.tensor, parameters.collect());
        }
        // The images need no gradient, but burn needs something to differentiate by.
        let needs_grad = input.node != INPUT || places.is_empty();
        let x = input.tensor.autodiff().set_require_grad(needs_grad);
        let parameters: Vec<_> = parameters.map(|it| it.autodiff().require_grad()).collect();
        let output = function(x.clone(), parameters.clone());
        let result = output.clone().without_autodiff();
        self.tape.record(node, move |pass, grad_output, grad_weights| {
            // burn starts from a gradient of ones, which this product turns into `grad_output`.
            let gradients = (output * grad_output.autodiff()).backward();
            if let Some(grad_input) = x.grad(&gradients) {
                pass.accumulate(input.node, grad_input);
            }
            places.into_iter().zip(parameters).fold(grad_weights, |all, (place, parameter)| {
                let gradient = parameter.grad(&gradients).expect("the layer uses its parameters");
                all.slice_assign(place, gradient)
            })
        });
        result
    }

    fn layer_norm(
        &mut self,
        node: usize,
        places: [Range<usize>; 2],
        epsilon: f32,
        input: Value,
    ) -> Tensor<4> {
        let [weight, bias] = places.clone().map(|place| self.weights.flat().clone().slice(place));
        let output = transformer::layer_norm(input.tensor.clone(), [weight.clone(), bias], epsilon);
        self.tape.record(node, move |pass, grad_output, grad_weights| {
            let (grad_input, gradients) =
                transformer::layer_norm_backward(input.tensor, weight, grad_output, epsilon);
            pass.accumulate(input.node, grad_input);
            let parts = places.into_iter().zip(gradients);
            parts.fold(grad_weights, |all, (place, gradient)| all.slice_assign(place, gradient))
        });
        output
    }

    fn gelu(&mut self, node: usize, input: Value) -> Tensor<4> {
        let saved = input.tensor.clone();
        self.tape.record_unary(node, input.node, |grad| transformer::gelu_backward(saved, grad));
        transformer::gelu(input.tensor)
    }

    fn attention(&mut self, node: usize, heads: usize, input: Value) -> Tensor<4> {
        let [output, weights] = transformer::attention(input.tensor.clone(), heads);
        self.tape.record_unary(node, input.node, |grad_output| {
            transformer::attention_backward(input.tensor, weights, grad_output)
        });
        output
    }

    fn conv_bn(
        &mut self,
        node: usize,
        layer: ConvBn,
        input: Value,
        shortcut: Option<Value>,
    ) -> Tensor<4> {
        let (has_relu, is_frozen) = (layer.relu, matches!(self.masking, Masking::Frozen(_)));
        let (training, half) = (self.training, self.half);
        let layer = ConvBn { relu: has_relu && !is_frozen, training, half, ..layer };
        let (shortcut, shortcut_node) = shortcut.map(|it| (it.tensor, it.node)).unzip();
        let needs_grad = NeedsGrad { input: input.node != INPUT, shortcut: shortcut.is_some() };
        let moments = self.take_moments();
        let output = if self.tape.is_recording() || training {
            let (output, saved, moments) =
                layer.forward(input.tensor, shortcut, self.weights, moments);
            self.moments = Some(moments);
            self.tape.record_any_type(node, move |pass, grad_output, grad_weights| {
                let gradients = (grad_output, pass.take(input.node));
                let state = (&pass.weights, &pass.moments);
                let (grad_weights, grad_inputs) =
                    saved.backward(state, gradients, grad_weights, needs_grad);
                let inputs = [Some(input.node), shortcut_node].into_iter().zip(grad_inputs);
                for (input, gradient) in inputs.filter_map(|(input, it)| input.zip(it)) {
                    pass.accumulate(input, gradient);
                }
                grad_weights
            });
            output
        } else {
            self.moments = Some(moments.clone());
            layer.infer(input.tensor, shortcut, self.weights, moments)
        };
        if has_relu { self.mask(node, Value { tensor: output, node }) } else { output }
    }

    fn relu(&mut self, node: usize, input: Value) -> Tensor<4> {
        if matches!(self.masking, Masking::Frozen(_)) {
            return self.mask(node, input);
        }
        let output = relu(input.tensor);
        let saved = output.clone();
        self.tape.record_unary(node, input.node, |grad_output| {
            grad_output.mask_fill(saved.lower_equal_scalar(0.0), 0.0)
        });
        self.mask(node, Value { tensor: output, node })
    }

    /// Follows each ReLU, or where the masks are frozen, takes its place.
    fn mask(&mut self, node: usize, input: Value) -> Tensor<4> {
        match &mut self.masking {
            Masking::Free => input.tensor,
            Masking::Record(masks) => {
                masks.relus.insert(node, input.tensor.clone().greater_scalar(0.0).float());
                input.tensor
            }
            Masking::Frozen(masks) => {
                let mask = masks.relus[&node].clone();
                let output = widen(input.tensor) * mask.clone();
                self.tape.record_unary(node, input.node, |grad_output| grad_output * mask);
                output
            }
        }
    }

    fn add(&mut self, node: usize, branch: Value, shortcut: Value) -> Tensor<4> {
        self.tape.record(node, move |pass, grad_output, grad_weights| {
            pass.accumulate(branch.node, grad_output.clone());
            pass.accumulate(shortcut.node, grad_output);
            grad_weights
        });
        branch.tensor + shortcut.tensor
    }

    fn max_pool(&mut self, node: usize, size: usize, padding: usize, input: Value) -> Tensor<4> {
        let x = input.tensor.permute(TO_CHANNELS_FIRST);
        let [size, stride, padding, dilation] = [size, 2, padding, 1].map(|it| [it; 2]);
        let (pooled, indices) = if let Masking::Frozen(masks) = self.masking {
            let indices = masks.pools[&node].clone();
            let pooled = x.clone().flatten::<3>(2, 3).gather(2, indices.clone().flatten(2, 3));
            (pooled.reshape(indices.dims()), indices)
        } else {
            let options = MaxPoolOptions::new(size).with_stride(stride).with_padding(padding);
            max_pool2d_with_indices(x.clone(), options)
        };
        if let Masking::Record(masks) = &mut self.masking {
            masks.pools.insert(node, indices.clone());
        }
        self.tape.record_unary(node, input.node, move |grad_output| {
            let grad = grad_output.permute(TO_CHANNELS_FIRST);
            max_pool2d_with_indices_backward(
                x, size, stride, padding, dilation, false, grad, indices,
            )
            .permute(TO_CHANNELS_LAST)
        });
        pooled.permute(TO_CHANNELS_LAST)
    }

    fn global_average_pool(&mut self, node: usize, input: Value) -> Tensor<4> {
        let shape @ [_, height, width, _] = input.tensor.dims();
        self.tape.record_unary(node, input.node, move |grad_output| {
            (grad_output / (height * width) as f64).expand(shape)
        });
        input.tensor.flatten::<3>(1, 2).mean_dim(1).unsqueeze_dim(1)
    }

    fn linear(&mut self, node: usize, layer: Linear, input: Value) -> Tensor<4> {
        let shape @ [batch, height, width, inputs] = input.tensor.dims();
        let (rows, outputs) = (batch * height * width, layer.bias.len());
        let x = input.tensor.reshape([rows, inputs]);
        let output = layer.forward(x.clone(), self.weights.flat());
        self.tape.record(node, move |pass, grad_output, grad_weights| {
            let grad_output = grad_output.reshape([rows, outputs]);
            let (grad_weights, grad_input) = layer.backward(
                (x, pass.weights.flat()),
                grad_output,
                grad_weights,
                input.node != INPUT,
            );
            if let Some(grad_input) = grad_input {
                pass.accumulate(input.node, grad_input.reshape(shape));
            }
            grad_weights
        });
        output.reshape([batch, height, width, outputs])
    }
}
