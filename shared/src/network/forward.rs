//! The forward pass, built on burn's functional operations.
//!
//! burn's `BatchNorm` module is avoided: its running variance is biased, it takes its mode from the
//! device, and its clones share their statistics.

use burn::tensor::activation::relu;
use burn::tensor::module::{batch_norm, batch_norm_train, conv2d};
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, FloatDType, Tensor};

use super::Model;
use super::blueprint::{Block, Blueprint, Unit};
use crate::recipe::Precision;
use crate::transfer::upload;

const NORM_EPSILON: f64 = 1e-5;
const NORM_MOMENTUM: f64 = 0.1;

/// A mean and an unbiased variance for every batch-norm channel.
#[derive(Clone, Debug)]
pub(crate) struct Statistics {
    pub(crate) means: Tensor<1>,
    pub(crate) variances: Tensor<1>,
}

impl Statistics {
    pub(crate) fn of(model: &Model, device: &Device) -> Self {
        Self { means: upload(&model.means, device), variances: upload(&model.variances, device) }
    }

    /// These running statistics after one batch, whose own are given layer by layer.
    pub(crate) fn moved_towards(self, layers: Vec<Self>) -> Self {
        let (means, variances) = layers.into_iter().map(|it| (it.means, it.variances)).unzip();
        let blend = |running: Tensor<1>, batch: Vec<Tensor<1>>| {
            running * (1.0 - NORM_MOMENTUM) + Tensor::cat(batch, 0) * NORM_MOMENTUM
        };
        Self { means: blend(self.means, means), variances: blend(self.variances, variances) }
    }
}

/// Which statistics batch norm uses.
pub(crate) enum Norm<'a> {
    /// Evaluation: the running ones.
    Running(&'a Statistics),
    /// Training: the batch's own, which each layer appends here.
    Batch(&'a mut Vec<Statistics>),
}

impl Blueprint {
    /// Cuts the flat `weights` into one vector per parameter.
    pub(crate) fn unpack(&self, weights: &Tensor<1>) -> Vec<Tensor<1>> {
        self.parameters.iter().map(|slot| weights.clone().slice(slot.range.clone())).collect()
    }

    /// The logits of `images`, given [unpacked](Self::unpack) parameters.
    pub(crate) fn forward(
        &self,
        parameters: &[Tensor<1>],
        norm: Norm<'_>,
        precision: Precision,
        images: Tensor<4>,
    ) -> Tensor<2> {
        let mut layers = Layers { blueprint: self, parameters, norm, precision };
        let stem = relu(layers.unit(self.stem, images));
        let features = self.blocks.iter().fold(stem, |x, block| layers.block(block, x));
        let pooled = features.flatten::<3>(2, 3).mean_dim(2).squeeze_dim::<2>(2);
        let [weight, bias] = self.classifier;
        pooled.matmul(layers.parameter::<2>(weight).transpose())
            + parameters[bias].clone().unsqueeze()
    }
}

struct Layers<'a, 'n> {
    blueprint: &'a Blueprint,
    parameters: &'a [Tensor<1>],
    norm: Norm<'n>,
    precision: Precision,
}

impl Layers<'_, '_> {
    fn block(&mut self, block: &Block, input: Tensor<4>) -> Tensor<4> {
        let mut branch = self.unit(block.branch[0], input.clone());
        for &unit in &block.branch[1..] {
            branch = self.unit(unit, relu(branch));
        }
        let shortcut = match block.projection {
            Some(unit) => self.unit(unit, input),
            None => input,
        };
        relu(branch + shortcut)
    }

    fn unit(&mut self, unit: Unit, input: Tensor<4>) -> Tensor<4> {
        let kernel = self.parameter::<4>(unit.kernel);
        let options = ConvOptions::new([unit.stride; 2], [kernel.dims()[2] / 2; 2], [1; 2], 1);
        let convolved = match self.precision {
            Precision::F32 => conv2d(input, kernel, None, options),
            // Back to f32 at once: batch norm takes its statistics in the type of its input.
            Precision::Mixed => {
                let half = |tensor: Tensor<4>| tensor.cast(FloatDType::F16);
                conv2d(half(input), half(kernel), None, options).cast(FloatDType::F32)
            }
        };
        self.normalise(unit, convolved)
    }

    fn normalise(&mut self, unit: Unit, input: Tensor<4>) -> Tensor<4> {
        let [weight, bias] = [unit.weight, unit.bias].map(|index| self.parameters[index].clone());
        match &mut self.norm {
            Norm::Running(running) => {
                let channels = &self.blueprint.norms[unit.norm].range;
                let mean = running.means.clone().slice(channels.clone());
                let variance = running.variances.clone().slice(channels.clone());
                batch_norm(input, weight, bias, mean, variance, NORM_EPSILON)
            }
            Norm::Batch(seen) => {
                // Even one image gives a channel 16 values or more, so this is never 1.
                let values = (input.shape().num_elements() / input.dims()[1]) as f64;
                let batch = batch_norm_train(input, weight, bias, NORM_EPSILON);
                seen.push(Statistics {
                    means: batch.mean.without_autodiff(),
                    variances: batch.variance.without_autodiff() * (values / (values - 1.0)),
                });
                batch.output
            }
        }
    }

    fn parameter<const D: usize>(&self, index: usize) -> Tensor<D> {
        let shape = &self.blueprint.parameters[index].shape;
        self.parameters[index]
            .clone()
            .reshape(std::array::from_fn::<usize, D, _>(|axis| shape[axis]))
    }
}
