//! The forward pass, as a function of the parameters.
//!
//! burn's `BatchNorm` module is avoided: its running variance is biased, it takes its mode from the
//! device, and its clones share their statistics.

use std::collections::BTreeMap;

use burn::tensor::activation::relu;
use burn::tensor::{Device, FloatDType, Tensor, s};

use super::Model;
use super::blueprint::{Block, Blueprint, Shortcut, Unit};
use super::gates::Gates;
use crate::kernels::convolution::convolve;
use crate::kernels::norm::NormLayer;
use crate::recipe::Precision;
use crate::transfer::upload;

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

    /// These running statistics after one batch.
    pub(crate) fn moved_towards(self, layers: BatchStatistics) -> Self {
        if layers.is_empty() {
            return self;
        }
        let (means, variances) = layers.into_values().map(|it| (it.means, it.variances)).unzip();
        let blend = |running: Tensor<1>, batch: Vec<Tensor<1>>| {
            running * (1.0 - NORM_MOMENTUM) + Tensor::cat(batch, 0) * NORM_MOMENTUM
        };
        Self { means: blend(self.means, means), variances: blend(self.variances, variances) }
    }
}

/// One batch's statistics, by the number of their batch norm.
pub(crate) type BatchStatistics = BTreeMap<usize, Statistics>;

/// Which statistics batch norm uses.
pub(crate) enum Norm<'a> {
    /// Evaluation: the running ones.
    Running(&'a Statistics),
    /// Training: the batch's own, which each layer leaves here.
    Batch(&'a mut BatchStatistics),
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
        gates: Gates<'_>,
        precision: Precision,
        images: Tensor<4>,
    ) -> Tensor<2> {
        let mut layers = Layers { blueprint: self, parameters, norm, gates, precision };
        let stem = self.stem.iter().fold(images, |x, &unit| layers.unit(unit, x, None, true));
        let stem = if self.pools { layers.gates.max_pool(stem) } else { stem };
        let features = self.blocks.iter().fold(stem, |x, block| layers.block(block, x));
        let pooled = features.flatten::<3>(1, 2).mean_dim(1).squeeze_dim::<2>(1);
        let hidden = self.hidden.iter().fold(pooled, |x, &layer| layers.hidden(layer, x));
        layers.linear(self.classifier, hidden)
    }

    /// A forward pass at the flat `weights` that can be differentiated.
    pub(crate) fn track(
        &self,
        weights: &Tensor<1>,
        norm: Norm<'_>,
        gates: Gates<'_>,
        precision: Precision,
        images: Tensor<4>,
    ) -> Tracked {
        let track = |parameter: Tensor<1>| parameter.autodiff().require_grad();
        let parameters: Vec<_> = self.unpack(weights).into_iter().map(track).collect();
        let logits = self.forward(&parameters, norm, gates, precision, images.autodiff());
        Tracked { logits, parameters }
    }
}

/// Logits, with the graph that made them.
pub(crate) struct Tracked {
    logits: Tensor<2>,
    parameters: Vec<Tensor<1>>,
}

impl Tracked {
    pub(crate) fn logits(&self) -> Tensor<2> {
        self.logits.clone().without_autodiff()
    }

    /// Carries `slope`, which is ∂loss/∂logits, back to the flat weights.
    pub(crate) fn backward(self, slope: Tensor<2>) -> Tensor<1> {
        let mut gradients = (self.logits * slope.autodiff()).sum().backward();
        let parts = self.parameters.iter().map(|parameter| {
            parameter.grad_remove(&mut gradients).expect("every parameter reaches the logits")
        });
        Tensor::cat(parts.collect(), 0)
    }
}

struct Layers<'a, 'n, 'g> {
    blueprint: &'a Blueprint,
    parameters: &'a [Tensor<1>],
    norm: Norm<'n>,
    gates: Gates<'g>,
    precision: Precision,
}

impl Layers<'_, '_, '_> {
    fn block(&mut self, block: &Block, input: Tensor<4>) -> Tensor<4> {
        let (&last, first) = block.branch.split_last().expect("a block has two units or more");
        let shortcut = match block.shortcut {
            Shortcut::Identity => input.clone(),
            Shortcut::Projection(unit) => self.unit(unit, input.clone(), None, false),
            Shortcut::Padded { stride, zeros } => {
                let kept = input.clone().slice(s![.., ..;stride, ..;stride, ..]);
                let [batch, height, width, _] = kept.dims();
                let zeros = Tensor::zeros([batch, height, width, zeros], &kept.device());
                Tensor::cat(vec![zeros.clone(), kept, zeros], 3)
            }
        };
        let branch = first.iter().fold(input, |x, &unit| self.unit(unit, x, None, true));
        self.unit(last, branch, Some(shortcut), true)
    }

    fn unit(
        &mut self,
        unit: Unit,
        input: Tensor<4>,
        shortcut: Option<Tensor<4>>,
        rectify: bool,
    ) -> Tensor<4> {
        let kernel = self.parameter::<4>(unit.kernel);
        let convolved = match self.precision {
            Precision::F32 => convolve(input, kernel, unit.stride),
            // Back to f32 at once: batch norm takes its statistics in the type of its input.
            Precision::Mixed => {
                let half = |tensor: Tensor<4>| tensor.cast(FloatDType::F16);
                convolve(half(input), half(kernel), unit.stride).cast(FloatDType::F32)
            }
        };
        let [weight, bias] = [unit.weight, unit.bias].map(|index| self.parameters[index].clone());
        let layer =
            NormLayer { weight, bias, shortcut, rectify: rectify && !self.gates.are_frozen() };
        let output = match &mut self.norm {
            Norm::Running(Statistics { means, variances }) => {
                let channels = &self.blueprint.norms[unit.norm].range;
                layer.by_moments(
                    convolved,
                    [means, variances].map(|all| all.clone().slice(channels.clone())),
                )
            }
            Norm::Batch(seen) => {
                // `Trainer::new` refuses the batches in which this would be 1.
                let values = convolved.dims()[..3].iter().product::<usize>() as f64;
                let (output, [means, biased]) = layer.by_batch(convolved);
                seen.insert(
                    unit.norm,
                    Statistics { means, variances: biased * (values / (values - 1.0)) },
                );
                output
            }
        };
        if rectify { self.gates.after_relu(output) } else { output }
    }

    fn linear(&self, [weight, bias]: [usize; 2], input: Tensor<2>) -> Tensor<2> {
        input.matmul(self.parameter::<2>(weight).transpose())
            + self.parameters[bias].clone().unsqueeze()
    }

    fn hidden(&mut self, layer: [usize; 2], input: Tensor<2>) -> Tensor<2> {
        let output = self.linear(layer, input);
        let (shape, is_frozen) = (output.dims(), self.gates.are_frozen());
        let output = if is_frozen { output } else { relu(output) };
        self.gates.after_relu(output.unsqueeze()).reshape(shape)
    }

    fn parameter<const D: usize>(&self, index: usize) -> Tensor<D> {
        let shape = &self.blueprint.parameters[index].shape;
        self.parameters[index]
            .clone()
            .reshape(std::array::from_fn::<usize, D, _>(|axis| shape[axis]))
    }
}
