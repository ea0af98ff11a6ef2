//! The forward pass, as a function of the flat weights.

use burn::tensor::{Device, Tensor};
use flatlab_kernels::passes::Moments;
use flatlab_kernels::transfer::upload;

use super::Model;
use super::blueprint::{Block, Blueprint, Shortcut};
use super::gates::Gates;
use super::layers::Layers;
use super::tape::{Tape, Value};
use crate::recipe::Precision;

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
    pub(crate) fn moved_towards(self, batch: BatchStatistics) -> Self {
        let Some(batch) = batch else { return self };
        let blend = |running: Tensor<1>, batch: Tensor<1>| {
            running * (1.0 - NORM_MOMENTUM) + batch * NORM_MOMENTUM
        };
        Self {
            means: blend(self.means, batch.means),
            variances: blend(self.variances, batch.variances),
        }
    }
}

/// One batch's statistics, if the network has a batch norm.
pub(crate) type BatchStatistics = Option<Statistics>;

/// Which statistics batch norm uses.
pub(crate) enum Norm<'a> {
    /// Evaluation: the running ones.
    Running(&'a Statistics),
    /// Training: the batch's own, which the pass leaves here.
    Batch(&'a mut BatchStatistics),
}

impl Blueprint {
    /// The logits of `images`, at the flat `weights`.
    pub(crate) fn forward(
        &self,
        weights: &Tensor<1>,
        norm: Norm<'_>,
        gates: Gates<'_>,
        precision: Precision,
        images: Tensor<4>,
    ) -> Tensor<2> {
        self.pass(weights, norm, gates, precision, images, Tape::new(false)).logits
    }

    /// The same pass, ready to be differentiated.
    pub(crate) fn track(
        &self,
        weights: &Tensor<1>,
        norm: Norm<'_>,
        gates: Gates<'_>,
        precision: Precision,
        images: Tensor<4>,
    ) -> Tracked {
        self.pass(weights, norm, gates, precision, images, Tape::new(true))
    }

    fn pass(
        &self,
        weights: &Tensor<1>,
        norm: Norm<'_>,
        gates: Gates<'_>,
        precision: Precision,
        images: Tensor<4>,
        tape: Tape,
    ) -> Tracked {
        let (own_moments, moments) = match &norm {
            Norm::Running(it) => (false, [it.means.clone(), it.variances.clone()]),
            Norm::Batch(_) => {
                (true, [(); 2].map(|()| Tensor::empty([self.norm_channels()], &weights.device())))
            }
        };
        let moments = Some(moments);
        let mut layers =
            Layers { blueprint: self, weights, moments, own_moments, gates, precision, tape };
        let mut x = Value { tensor: images, origin: None };
        x = self.stem.iter().fold(x, |x, &unit| layers.unit(unit, x, None, true));
        x = self.stem_pool.iter().fold(x, |x, &pool| layers.max_pool(pool, x));
        x = self.blocks.iter().fold(x, |x, block| layers.block(block, x));
        x = layers.mean_pool(x);
        for &layer in &self.hidden {
            x = layers.linear(layer, x);
            x = layers.relu(x);
        }
        let logits = layers.linear(self.classifier, x).tensor.flatten(1, 3);

        let moments = layers.moments.expect("the last layer gave them back");
        if let Norm::Batch(seen) = norm {
            let [means, variances] = moments.clone();
            *seen = (!self.norms.is_empty()).then_some(Statistics { means, variances });
        }
        Tracked { logits, tape: layers.tape, weights: weights.clone(), moments }
    }
}

impl Layers<'_, '_> {
    fn block(&mut self, block: &Block, input: Value) -> Value {
        let (&last, first) = block.branch.split_last().expect("a block has two units or more");
        let shortcut = block.shortcut.map(|shortcut| match shortcut {
            Shortcut::Identity => input.clone(),
            Shortcut::Projection(unit) => self.unit(unit, input.clone(), None, false),
            Shortcut::Padded { stride, zeros } => self.padded(stride, zeros, &input),
        });
        let branch = first.iter().fold(input, |x, &unit| self.unit(unit, x, None, true));
        let output = self.unit(last, branch, shortcut, true);
        block.pool.iter().fold(output, |x, &pool| self.max_pool(pool, x))
    }
}

/// Logits, with the way back from them.
pub(crate) struct Tracked {
    logits: Tensor<2>,
    tape: Tape,
    weights: Tensor<1>,
    moments: Moments,
}

impl Tracked {
    pub(crate) fn logits(&self) -> Tensor<2> {
        self.logits.clone()
    }

    /// Carries `slope`, which is ∂loss/∂logits, back to the flat weights.
    pub(crate) fn backward(self, slope: Tensor<2>) -> Tensor<1> {
        let [rows, classes] = slope.dims();
        self.tape.backward(self.weights, self.moments, slope.reshape([rows, 1, 1, classes]))
    }
}
