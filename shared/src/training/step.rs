//! What a method can do within one step: run passes over the batch, and report figures.

use std::cell::OnceCell;

use burn::tensor::activation::log_softmax;
use burn::tensor::{Bool, Int, Tensor};

use super::loss_scale::LossScale;
use super::tally::{TRAIN_LOSS, Tally};
use crate::network::{BatchStatistics, Blueprint, Gates, Norm, Role, Tracked};
use crate::random::{Purpose, Stream};
use crate::recipe::Recipe;

/// One batch, and the weights as they stand. A method can read these but never change them.
pub(crate) struct Step<'a> {
    pub(crate) recipe: &'a Recipe,
    pub(crate) weights: &'a Tensor<1>,
    pub(crate) tally: &'a mut Tally,
    pub(super) blueprint: &'a Blueprint,
    pub(super) biases: &'a OnceCell<Tensor<1, Bool>>,
    pub(super) loss_scale: Option<&'a mut LossScale>,
    /// Counted from 0, of the run's `total`.
    pub(crate) number: u64,
    pub(crate) total: u64,
    pub(super) images: Tensor<4>,
    /// Batch × 1.
    pub(super) labels: Tensor<2, Int>,
    /// The batch's statistics at the step's own weights.
    pub(super) batch_statistics: BatchStatistics,
}

/// A forward pass, ready to be differentiated by [`Step::backward`].
pub(crate) struct Pass {
    pub(crate) logits: Tensor<2>,
    pub(crate) probabilities: Tensor<2>,
    /// The labels, one-hot.
    pub(crate) targets: Tensor<2>,
    /// ∂loss/∂logits. It starts as the mean cross-entropy's, and a method may change it.
    pub(crate) slope: Tensor<2>,
    /// The cross-entropy, summed over the batch.
    loss: Tensor<1>,
    tracked: Tracked,
}

impl Step<'_> {
    /// The pass at the step's own weights. It alone counts towards the running statistics and the
    /// epoch's loss and accuracy, and a method makes it exactly once.
    pub(crate) fn forward(&mut self) -> Pass {
        let mut statistics = None;
        let pass = self.pass(self.weights, &mut statistics);
        self.batch_statistics = statistics;
        let [rows, _] = pass.logits.dims();
        let hits = pass.logits.clone().argmax(1).equal(self.labels.clone()).float().sum();
        self.tally.add_mean(TRAIN_LOSS, pass.loss.clone(), rows);
        self.tally.add_mean("train_accuracy", hits, rows);
        pass
    }

    /// A pass at the weights plus `offset`, which leaves no trace.
    pub(crate) fn forward_displaced(&self, offset: Tensor<1>) -> Pass {
        self.pass(&(offset + self.weights.clone()), &mut None)
    }

    fn pass(&self, weights: &Tensor<1>, statistics: &mut BatchStatistics) -> Pass {
        let (norm, images) = (Norm::Batch(statistics), self.images.clone());
        let tracked =
            self.blueprint.track(weights, norm, Gates::Free, self.recipe.precision, images);
        let logits = tracked.logits();
        let [rows, classes] = logits.dims();
        let log_probabilities = log_softmax(logits.clone(), 1);
        let probabilities = log_probabilities.clone().exp();
        let targets = one_hot(self.labels.clone(), classes);
        Pass {
            slope: (probabilities.clone() - targets.clone()) / rows as f64,
            // A GPU's whole `sum` uses atomics, so its last bits would vary.
            loss: (log_probabilities * targets.clone()).sum_dim(1).sum_dim(0).reshape([1]).neg(),
            targets,
            logits,
            probabilities,
            tracked,
        }
    }

    /// Carries the pass's slope back to the weights: their flat gradient, in f32.
    pub(crate) fn backward(&mut self, pass: Pass) -> Tensor<1> {
        let Pass { slope, tracked, .. } = pass;
        let to_weights = |slope: Tensor<2>| tracked.backward(slope);
        match &mut self.loss_scale {
            Some(loss_scale) => loss_scale.around(slope, to_weights),
            None => to_weights(slope),
        }
    }

    /// This step's own random numbers for `purpose`.
    pub(crate) fn stream(&self, purpose: Purpose) -> Stream {
        Stream::new(self.recipe.seed, purpose, self.number)
    }

    /// Which of the flat weights are biases.
    pub(crate) fn biases(&self) -> Tensor<1, Bool> {
        let mark = || {
            let mut marks = Vec::with_capacity(self.blueprint.parameter_count());
            for (slot, role) in self.blueprint.parameters.iter().zip(&self.blueprint.roles) {
                marks.resize(slot.range.end, matches!(role, Role::NormBias | Role::LinearBias));
            }
            Tensor::from_data(marks.as_slice(), &self.weights.device())
        };
        self.biases.get_or_init(mark).clone()
    }
}

/// Rows × 1 `indices` as rows of zeros with a single one.
///
/// burn's own `one_hot` checks its indices by reading them back from the device.
pub(crate) fn one_hot(indices: Tensor<2, Int>, classes: usize) -> Tensor<2> {
    let all = Tensor::<1, Int>::arange(0..classes as i64, &indices.device());
    indices.equal(all.unsqueeze()).float()
}
