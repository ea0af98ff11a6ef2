//! The examples of one step, and the loss against their labels.

use std::ops::Range;

use burn::tensor::activation::log_softmax;
use burn::tensor::{Int, Tensor};
use flatlab_kernels::loss::CrossEntropy;

#[derive(Clone)]
pub(crate) struct Batch {
    pub(crate) images: Tensor<4>,
    /// Batch × 1.
    pub(crate) labels: Tensor<2, Int>,
    /// Under mixup: the labels of the images that were blended in, and their share.
    pub(crate) partners: Option<(Tensor<2, Int>, f64)>,
}

impl Batch {
    pub(crate) fn size(&self) -> usize {
        self.labels.dims()[0]
    }

    pub(crate) fn part(&self, rows: Range<usize>) -> Self {
        let Self { images, labels, partners } = self.clone();
        Self {
            images: images.slice_dim(0, rows.clone()),
            labels: labels.slice_dim(0, rows.clone()),
            partners: partners.map(|(labels, share)| (labels.slice_dim(0, rows), share)),
        }
    }

    /// With that `smoothing` of the targets. A blend's hit counts by its label's share.
    pub(crate) fn loss(&self, logits: Tensor<2>, smoothing: f64) -> CrossEntropy {
        let own = CrossEntropy::of(logits.clone(), self.labels.clone());
        if self.partners.is_none() && smoothing == 0.0 {
            return own;
        }
        let CrossEntropy { probabilities, mut targets, mut hits, .. } = own;
        if let Some((labels, share)) = self.partners.clone() {
            let other = CrossEntropy::of(logits.clone(), labels);
            targets = targets * (1.0 - share) + other.targets * share;
            hits = hits * (1.0 - share) + other.hits * share;
        }
        let targets = smoothed(targets, smoothing);
        CrossEntropy {
            grad_logits: (probabilities.clone() - targets.clone()) / self.size() as f64,
            loss: (log_softmax(logits, 1) * targets.clone())
                .sum_dim(1)
                .sum_dim(0)
                .reshape([1])
                .neg(),
            probabilities,
            targets,
            hits,
        }
    }
}

/// Label smoothing (Szegedy et al. 2016): that `share` of each target is spread over all classes.
pub(crate) fn smoothed(targets: Tensor<2>, share: f64) -> Tensor<2> {
    let [_, classes] = targets.dims();
    targets * (1.0 - share) + share / classes as f64
}
