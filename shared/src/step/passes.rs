//! What a method can do within one step: run passes over the batch, and report figures.

use std::cell::OnceCell;

use burn::tensor::{Bool, Tensor};
use flatlab_kernels::loss::CrossEntropy;

use super::batch::Batch;
use super::loss_scale::LossScale;
use super::state::State;
use super::tally::{TRAIN_LOSS, Tally};
use crate::data::order;
use crate::network::{BatchStatistics, Graph, Masking, Norm, Tracked};
use crate::random::{Purpose, Stream};
use crate::recipe::Recipe;

/// One batch, and the weights as they stand. A method can read these but never change them.
pub struct Step<'a> {
    /// The run's settings.
    pub recipe: &'a Recipe,
    /// All parameters, as one vector.
    pub weights: &'a Tensor<1>,
    /// What is added here appears in the epoch's metrics.
    pub tally: &'a mut Tally,
    /// The buffers that the method declares.
    pub state: &'a mut State,
    pub(crate) graph: &'a Graph,
    pub(crate) biases: &'a OnceCell<Tensor<1, Bool>>,
    pub(crate) loss_scale: Option<&'a mut LossScale>,
    /// Counted from 0, of the run's `total`.
    pub number: u64,
    /// The steps in the whole run.
    pub total: u64,
    pub(crate) batch: Batch,
    /// The batch's statistics at the step's own weights.
    pub(crate) batch_statistics: BatchStatistics,
}

/// A forward pass, ready to be differentiated by [`Step::backward`].
pub struct Pass {
    /// Batch × classes.
    pub logits: Tensor<2>,
    /// Their softmax.
    pub probabilities: Tensor<2>,
    /// The labels, one-hot but for mixup and label smoothing.
    pub targets: Tensor<2>,
    /// ∂loss/∂logits. It starts as the mean cross-entropy's, and a method may change it.
    pub grad_logits: Tensor<2>,
    /// The cross-entropy, summed over the batch.
    loss: Tensor<1>,
    /// The examples that it gets right.
    hits: Tensor<1>,
    tracked: Tracked,
}

impl Step<'_> {
    /// The pass at the step's own weights. It alone counts towards the running statistics and the
    /// epoch's loss and accuracy, and a method makes it exactly once.
    pub fn forward(&mut self) -> Pass {
        let mut statistics = None;
        let pass = self.pass(self.weights, &mut statistics);
        self.batch_statistics = statistics;
        let [rows, _] = pass.logits.dims();
        self.tally.add_mean(TRAIN_LOSS, pass.loss.clone(), rows);
        self.tally.add_mean("train_accuracy", pass.hits.clone(), rows);
        pass
    }

    /// A pass at the weights plus `offset`, which leaves no trace.
    pub fn forward_displaced(&self, offset: Tensor<1>) -> Pass {
        self.pass(&(offset + self.weights.clone()), &mut None)
    }

    fn pass(&self, weights: &Tensor<1>, statistics: &mut BatchStatistics) -> Pass {
        let (norm, images) = (Norm::Batch(statistics), self.batch.images.clone());
        let tracked = self.graph.track(weights, norm, Masking::Free, self.recipe.precision, images);
        let logits = tracked.logits();
        let CrossEntropy { probabilities, targets, grad_logits, loss, hits } =
            self.batch.loss(logits.clone(), self.recipe.label_smoothing);
        Pass { logits, probabilities, targets, grad_logits, loss, hits, tracked }
    }

    /// Carries the pass's `grad_logits` back to the weights: their flat gradient, in f32.
    pub fn backward(&mut self, pass: Pass) -> Tensor<1> {
        let Pass { grad_logits, tracked, .. } = pass;
        let to_weights = |grad_logits: Tensor<2>| tracked.backward(grad_logits);
        match &mut self.loss_scale {
            Some(loss_scale) => loss_scale.around(grad_logits, to_weights),
            None => to_weights(grad_logits),
        }
    }

    /// The mean of a `gradient` over parts of the batch of that `size`, each of which it meets as if
    /// that were the whole. So batch norm sees one part at a time, and the running statistics move
    /// once, towards the mean of the parts'.
    pub fn mean_over_parts(
        &mut self,
        size: Option<usize>,
        gradient: fn(&mut Step<'_>) -> Tensor<1>,
    ) -> Tensor<1> {
        let count = self.batch.size();
        let parts = order::batches(count, size.unwrap_or(count));
        if parts.len() == 1 {
            return gradient(self);
        }
        let (whole, mut statistics) = (self.batch.clone(), None);
        let term = |rows: std::ops::Range<usize>| {
            let share = rows.len() as f64 / count as f64;
            self.batch = whole.part(rows);
            let term = gradient(self) * share;
            let own = self.batch_statistics.take();
            statistics = own.map(|own| own.scaled_onto(share, statistics.take()));
            term
        };
        let mean = parts.into_iter().map(term).reduce(Tensor::add).expect("there are parts");
        (self.batch, self.batch_statistics) = (whole, statistics);
        mean
    }

    /// This step's own random numbers for `purpose`.
    pub fn stream(&self, purpose: Purpose) -> Stream {
        Stream::new(self.recipe.seed, purpose, self.number)
    }

    /// Which of the flat weights are biases.
    pub fn biases(&self) -> Tensor<1, Bool> {
        let mark = || {
            let mut marks = Vec::with_capacity(self.graph.parameter_count());
            for slot in &self.graph.parameters {
                marks.resize(slot.range.end, slot.is_bias());
            }
            Tensor::from_data(marks.as_slice(), &self.weights.device())
        };
        self.biases.get_or_init(mark).clone()
    }
}
