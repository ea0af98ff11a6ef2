//! Batch norm's statistics on a device, and the choice between the running ones and a batch's own.

use burn::tensor::{Device, Tensor};
use flatlab_kernels::running::blend;
use flatlab_kernels::transfer::upload;

use super::model::Model;

pub(super) const NORM_MOMENTUM: f64 = 0.1;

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

    /// These times `factor`, plus any `earlier` ones.
    pub(crate) fn scaled_onto(self, factor: f64, earlier: BatchStatistics) -> Self {
        let (means, variances) = (self.means * factor, self.variances * factor);
        match earlier {
            Some(sum) => Self { means: sum.means + means, variances: sum.variances + variances },
            None => Self { means, variances },
        }
    }

    /// These running statistics after one batch, unless the one value of `skip` is 1.
    pub(crate) fn moved_towards(self, batch: BatchStatistics, skip: Option<Tensor<1>>) -> Self {
        let Some(batch) = batch else { return self };
        let [running, latest] = [self, batch].map(|it| [it.means, it.variances]);
        let [means, variances] = blend(running, latest, NORM_MOMENTUM, skip);
        Self { means, variances }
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
