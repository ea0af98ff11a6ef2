//! An epoch's figures, added up on the device and read once.

use std::collections::BTreeMap;

use burn::tensor::Tensor;

pub(crate) const TRAIN_LOSS: &str = "train_loss";

/// For each named figure, a numerator and a denominator.
#[derive(Debug, Default)]
pub struct Tally {
    pub(crate) sums: BTreeMap<String, [Tensor<1>; 2]>,
}

impl Tally {
    /// Reports `total` over `count` items; the epoch's figure is the mean over all its items.
    pub fn add_mean(&mut self, name: &str, total: Tensor<1>, count: usize) {
        let count = total.full_like(count as f32);
        self.add_ratio(name, total, count);
    }

    /// The epoch's figure is the sum of the numerators over the sum of the denominators.
    pub fn add_ratio(&mut self, name: &str, numerator: Tensor<1>, denominator: Tensor<1>) {
        let sums = match self.sums.remove(name) {
            Some([above, below]) => [above + numerator, below + denominator],
            None => [numerator, denominator],
        };
        self.sums.insert(name.into(), sums);
    }

    /// Adds one step's figures. Where steps may overflow, one without a finite loss adds nothing.
    pub(crate) fn absorb(&mut self, step: Self, may_overflow: bool) {
        let loss = may_overflow.then(|| step.sums[TRAIN_LOSS][0].clone());
        let spoilt = loss.map(|loss| loss.is_finite().bool_not());
        for (name, sums) in step.sums {
            let [numerator, denominator] = match &spoilt {
                Some(spoilt) => sums.map(|sum| sum.mask_fill(spoilt.clone(), 0.0)),
                None => sums,
            };
            self.add_ratio(&name, numerator, denominator);
        }
    }
}
