//! One layer on made-up values: by a device's twins, and by burn's own operations on the CPU.

use burn::tensor::activation::relu;
use burn::tensor::module::{batch_norm, batch_norm_train, conv2d};
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Tensor};

use crate::conv_kernel::ConvKernel;
use crate::counter::Key;
use crate::layer::{ConvBn, Geometry, NORM_EPSILON, Stages, TO_CHANNELS_FIRST, TO_CHANNELS_LAST};
use crate::passes::{Moments, NeedsGrad, Weights};
use crate::transfer::{DeviceError, download, upload};

/// What a layer's two passes give. Without a shortcut, the last is missing.
pub(crate) const PARTS: [&str; 7] = [
    "output",
    "means",
    "variances",
    "kernel's gradient",
    "batch norm's gradient",
    "input's gradient",
    "shortcut's gradient",
];

/// The values of each of the [`PARTS`].
pub(crate) type Parts = Vec<Vec<f32>>;

/// Standard normal draws.
pub(crate) fn random<const D: usize>(seed: u64, shape: [usize; D], device: &Device) -> Tensor<D> {
    let draws = Key::of_seed(seed).derive(5).derive(0).normals(shape.iter().product());
    upload(&draws, device).reshape(shape)
}

/// The largest difference, over the largest `plain` value. It is NaN if any value is.
pub(crate) fn relative_error(twin: &[f32], plain: &[f32]) -> f32 {
    assert_eq!(twin.len(), plain.len());
    let worse =
        |worst: f32, value: f32| if worst.is_nan() || worst > value { worst } else { value };
    let largest = plain.iter().map(|value| value.abs()).fold(f32::MIN_POSITIVE, worse);
    twin.iter().zip(plain).map(|(a, b)| (a - b).abs()).fold(0.0, worse) / largest
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub(crate) batch: usize,
    pub(crate) layer: ConvBn,
    pub(crate) has_shortcut: bool,
    /// Added to the input.
    pub(crate) offset: f32,
}

pub(crate) struct Given {
    pub(crate) input: Tensor<4>,
    pub(crate) shortcut: Option<Tensor<4>>,
    pub(crate) weights: Tensor<1>,
    pub(crate) moments: Moments,
    pub(crate) grad_output: Tensor<4>,
    /// What other layers have added to the input's gradient.
    pub(crate) accumulated: Option<Tensor<4>>,
}

impl Case {
    /// In f32, without a shortcut or ReLU. Other layers' values lie before this one's.
    pub(crate) fn new(batch: usize, geometry: Geometry) -> Self {
        let weight = 3 + geometry.kernel_length();
        let layer = ConvBn {
            stages: Stages::ConvNorm,
            geometry,
            kernel: 3,
            weight,
            bias: weight + geometry.outputs,
            channel: 5,
            training: true,
            relu: false,
            half: false,
        };
        Self { batch, layer, has_shortcut: false, offset: 0.0 }
    }

    pub(crate) fn given(&self, device: &Device) -> Given {
        let Geometry { height, width, inputs, outputs, .. } = self.layer.geometry;
        let (before, after) =
            ([self.batch, height, width, inputs], self.layer.geometry.output_shape(self.batch));
        // All arithmetic is the host's, so that the device compiles nothing but the layer.
        let drawn = |seed: u64, length: usize, map: &dyn Fn(f32) -> f32| {
            let draws = Key::of_seed(seed).derive(5).derive(0).normals(length);
            upload(&draws.into_iter().map(map).collect::<Vec<_>>(), device)
        };
        let length = before.iter().product();
        Given {
            input: drawn(0, length, &|draw| draw + self.offset).reshape(before),
            shortcut: self.has_shortcut.then(|| random(1, after, device)),
            weights: random(2, [self.layer.bias + outputs], device),
            moments: [
                random(3, [5 + outputs], device),
                drawn(4, 5 + outputs, &|draw| draw.abs() + 0.1),
            ],
            grad_output: random(5, after, device),
            accumulated: self
                .has_shortcut
                .then(|| drawn(6, length, &|draw| draw * 0.1).reshape(before)),
        }
    }

    fn parts(
        &self,
        output: Tensor<4>,
        [means, variances]: Moments,
        gradient: Tensor<1>,
        grad_inputs: Vec<Tensor<4>>,
    ) -> Result<Parts, DeviceError> {
        pollster::block_on(async {
            let mut kernel = download(gradient).await?;
            let norm = kernel.split_off(self.layer.weight);
            let (means, variances) = (download(means).await?, download(variances).await?);
            let mut parts = vec![download(output).await?, means, variances, kernel, norm];
            for gradient in grad_inputs {
                parts.push(download(gradient).await?);
            }
            Ok(parts)
        })
    }

    pub(crate) fn twin(&self, kernel: ConvKernel, device: &Device) -> Result<Parts, DeviceError> {
        let Given { input, shortcut, weights, moments, grad_output, accumulated } =
            self.given(device);
        let (zeros, weights) =
            (weights.zeros_like(), Weights::for_kernel(kernel, weights, [self.layer]));
        let (output, saved, moments) = self.layer.forward(input, shortcut, &weights, moments);
        let needs_grad = NeedsGrad { input: true, shortcut: self.has_shortcut };
        let (gradient, grad_inputs) =
            saved.backward((&weights, &moments), (grad_output, accumulated), zeros, needs_grad);
        self.parts(output, moments, gradient, grad_inputs.into_iter().flatten().collect())
    }

    pub(crate) fn plain(&self) -> Result<Parts, DeviceError> {
        let Given { input, shortcut, weights, mut moments, grad_output, accumulated } =
            self.given(&Device::flex());
        let (layer, Geometry { inputs, outputs, size, stride, .. }) =
            (self.layer, self.layer.geometry);
        let (input, weights) = (input.autodiff().require_grad(), weights.autodiff().require_grad());
        let shortcut = shortcut.map(|it| it.autodiff().require_grad());
        let [weight, bias] =
            [layer.weight, layer.bias].map(|at| weights.clone().slice(layer.channels_from(at)));

        let options = ConvOptions::new([stride; 2], [size / 2; 2], [1; 2], 1);
        let mut convolved = input.clone().permute(TO_CHANNELS_FIRST);
        if layer.stages.convolves() {
            let kernel = weights.clone().slice(layer.kernel_range());
            let bias = (layer.stages == Stages::ConvBias).then(|| bias.clone());
            convolved =
                conv2d(convolved, kernel.reshape([outputs, inputs, size, size]), bias, options);
        }
        let channels = layer.channels_from(layer.channel);
        let normalised = if !layer.stages.normalises() {
            convolved
        } else if layer.training {
            let count = (self.batch * layer.geometry.output_pixels()) as f64;
            let batch = batch_norm_train(convolved, weight, bias, NORM_EPSILON);
            for (all, own) in
                moments.iter_mut().zip([batch.mean, batch.variance * (count / (count - 1.0))])
            {
                *all = all.clone().slice_assign(channels.clone(), own.without_autodiff());
            }
            batch.output
        } else {
            let [mean, variance] =
                moments.clone().map(|all| all.slice(channels.clone()).autodiff());
            batch_norm(convolved, weight, bias, mean, variance, NORM_EPSILON)
        };
        let sum = shortcut.iter().cloned().fold(normalised.permute(TO_CHANNELS_LAST), Tensor::add);
        let output = if layer.relu { relu(sum) } else { sum };

        let gradients = (output.clone() * grad_output.autodiff()).sum().backward();
        let mut grad_inputs =
            vec![accumulated.into_iter().fold(input.grad(&gradients).unwrap(), Tensor::add)];
        grad_inputs.extend(shortcut.map(|it| it.grad(&gradients).unwrap()));
        self.parts(output, moments, weights.grad(&gradients).unwrap(), grad_inputs)
    }
}
