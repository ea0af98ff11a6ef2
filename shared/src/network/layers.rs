//! The operations that networks are made of, each with its way back.

use burn::tensor::activation::relu;
use burn::tensor::{Tensor, s};
use flatlab_kernels::layer::{Geometry, Layer};
use flatlab_kernels::passes::{Moments, Wanted};
use flatlab_kernels::product::product;

use super::blueprint::{Blueprint, Pool, Unit};
use super::gates::Gates;
use super::tape::{Tape, Value};
use crate::recipe::Precision;

pub(super) struct Layers<'a, 'g> {
    pub(super) blueprint: &'a Blueprint,
    pub(super) weights: &'a Tensor<1>,
    /// Absent only while a layer has them.
    pub(super) moments: Option<Moments>,
    /// Whether each layer takes its batch's moments, and writes them there.
    pub(super) own_moments: bool,
    pub(super) gates: Gates<'g>,
    pub(super) precision: Precision,
    pub(super) tape: Tape,
}

impl Layers<'_, '_> {
    pub(super) fn unit(
        &mut self,
        unit: Unit,
        input: Value,
        shortcut: Option<Value>,
        rectify: bool,
    ) -> Value {
        let slots = &self.blueprint.parameters;
        let ([_, height, width, inputs], kernel) = (input.tensor.dims(), &slots[unit.kernel]);
        let (outputs, size) = (kernel.shape[0], kernel.shape[2]);
        let layer = Layer {
            geometry: Geometry { height, width, inputs, outputs, size, stride: unit.stride },
            kernel: kernel.range.start,
            weight: slots[unit.weight].range.start,
            bias: slots[unit.bias].range.start,
            channel: self.blueprint.norms[unit.norm].range.start,
            own_moments: self.own_moments,
            rectify: rectify && !self.gates.are_frozen(),
            half: self.precision == Precision::Mixed,
        };
        let origins = [input.origin, shortcut.as_ref().and_then(|it| it.origin)];
        let wanted = Wanted { input: input.origin.is_some(), shortcut: shortcut.is_some() };
        let (input, shortcut) = (input.tensor, shortcut.map(|it| it.tensor));
        let moments = self.moments.take().expect("the last layer gave them back");
        let output = if self.tape.records() || self.own_moments {
            let (output, kept, moments) = layer.forward(input, shortcut, self.weights, moments);
            self.moments = Some(moments);
            self.tape.record(output, move |sweep, slope, gradient| {
                let slopes = (slope, sweep.take(origins[0]));
                let (gradient, slopes) =
                    kept.backward((&sweep.weights, &sweep.moments), slopes, gradient, wanted);
                origins
                    .into_iter()
                    .zip(slopes)
                    .for_each(|(origin, slope)| sweep.add(origin, slope));
                gradient
            })
        } else {
            self.moments = Some(moments.clone());
            Value { tensor: layer.infer(input, shortcut, self.weights, moments), origin: None }
        };
        if rectify { self.gated(output) } else { output }
    }

    /// Follows each ReLU, or where the gates are frozen, takes its place.
    fn gated(&mut self, input: Value) -> Value {
        match self.gates.after_relu(&input.tensor) {
            Some(mask) => {
                let output = input.tensor.clone() * mask.clone();
                self.tape.record_map(&input, output, |slope| slope * mask)
            }
            None => input,
        }
    }

    pub(super) fn relu(&mut self, input: Value) -> Value {
        if self.gates.are_frozen() {
            return self.gated(input);
        }
        let output = relu(input.tensor.clone());
        let output = self.tape.record_map(&input, output.clone(), |slope| {
            slope.mask_fill(output.lower_equal_scalar(0.0), 0.0)
        });
        self.gated(output)
    }

    pub(super) fn max_pool(&mut self, pool: Pool, input: Value) -> Value {
        let (output, winners) = self.gates.max_pool(pool, input.tensor.clone());
        let before = input.tensor.clone();
        self.tape.record_map(&input, output, move |slope| pool.backward(before, winners, slope))
    }

    /// Every `stride`th pixel, between that many zero channels on each side.
    pub(super) fn padded(&mut self, stride: usize, zeros: usize, input: &Value) -> Value {
        let (shape, pixels) = (input.tensor.dims(), s![.., ..;stride, ..;stride, ..]);
        let kept = input.tensor.clone().slice(pixels);
        let ([batch, height, width, channels], device) = (kept.dims(), kept.device());
        let padding = Tensor::zeros([batch, height, width, zeros], &device);
        self.tape.record_map(
            input,
            Tensor::cat(vec![padding.clone(), kept, padding], 3),
            move |slope| {
                Tensor::zeros(shape, &device).slice_assign(pixels, slope.narrow(3, zeros, channels))
            },
        )
    }

    /// Each channel's mean over an image, as one pixel.
    pub(super) fn mean_pool(&mut self, input: Value) -> Value {
        let shape @ [_, height, width, _] = input.tensor.dims();
        if height * width == 1 {
            return input;
        }
        let mean = input.tensor.clone().flatten::<3>(1, 2).mean_dim(1).unsqueeze_dim(1);
        self.tape
            .record_map(&input, mean, move |slope| (slope / (height * width) as f64).expand(shape))
    }

    /// A fully connected layer, on images of one pixel.
    pub(super) fn linear(&mut self, parameters: [usize; 2], input: Value) -> Value {
        let [weight, bias] = parameters.map(|index| self.blueprint.parameters[index].range.clone());
        let (shape @ [batch, .., inputs], outputs) = (input.tensor.dims(), bias.len());
        let (features, origin) = (input.tensor.reshape([batch, inputs]), input.origin);
        let matrix = self.weights.clone().slice(weight.clone()).reshape([outputs, inputs]);
        let output = product(features.clone(), matrix.clone().transpose())
            + self.weights.clone().slice(bias.clone()).unsqueeze();
        self.tape.record(output.reshape([batch, 1, 1, outputs]), move |sweep, slope, gradient| {
            let slope = slope.reshape([batch, outputs]);
            sweep.add(origin, origin.map(|_| product(slope.clone(), matrix).reshape(shape)));
            gradient
                .slice_assign(weight, product(slope.clone().transpose(), features).flatten(0, 1))
                .slice_assign(bias, slope.sum_dim(0).flatten(0, 1))
        })
    }
}
