//! An epoch's figures, added up on the device and read once.

use std::collections::BTreeMap;

use burn::tensor::{Device, Tensor};
use flatlab_kernels::running::{Term, add_terms};
use flatlab_kernels::transfer::{download, upload};

use crate::Result;

pub(crate) const TRAIN_LOSS: &str = "train_loss";

/// One step's share of each named figure: a numerator and a denominator, of one value each.
#[derive(Debug, Default)]
pub struct Tally {
    terms: BTreeMap<String, (Tensor<1>, Term)>,
}

impl Tally {
    /// Reports `total` over `count` items; the epoch's figure is the mean over all its items.
    pub fn add_mean(&mut self, name: &str, total: Tensor<1>, count: usize) {
        self.add(name, total, Term::Count(count as f32));
    }

    /// The epoch's figure is the sum of the numerators over the sum of the denominators.
    pub fn add_ratio(&mut self, name: &str, numerator: Tensor<1>, denominator: Tensor<1>) {
        assert_eq!(denominator.dims(), [1], "the denominator of `{name}` must be one value");
        self.add(name, numerator, Term::Value(denominator));
    }

    fn add(&mut self, name: &str, numerator: Tensor<1>, denominator: Term) {
        assert_eq!(numerator.dims(), [1], "the total of `{name}` must be one value");
        let terms = match self.terms.remove(name) {
            Some((above, below)) => {
                let below = below.tensor(&above) + denominator.tensor(&above);
                (above + numerator, Term::Value(below))
            }
            None => (numerator, denominator),
        };
        self.terms.insert(name.into(), terms);
    }
}

/// The sums of the steps' tallies.
#[derive(Debug, Default)]
pub(crate) struct EpochSums {
    names: Vec<String>,
    /// For each name in turn, its numerator and its denominator. `None` while there is no name.
    sums: Option<Tensor<1>>,
}

impl EpochSums {
    /// From what [`Self::read`] gave.
    pub(crate) fn new(stored: Vec<(String, [f32; 2])>, device: &Device) -> Self {
        let (names, sums): (Vec<_>, Vec<_>) = stored.into_iter().unzip();
        Self { sums: (!names.is_empty()).then(|| upload(sums.as_flattened(), device)), names }
    }

    pub(crate) async fn read(&self) -> Result<Vec<(String, [f32; 2])>> {
        let Some(sums) = self.sums.clone() else { return Ok(Vec::new()) };
        let sums = download(sums).await?;
        Ok(self.names.iter().cloned().zip(sums.as_chunks().0.iter().copied()).collect())
    }

    /// Adds one step's figures. Where steps may overflow, one without a finite loss adds nothing.
    pub(crate) fn absorb(&mut self, mut step: Tally, may_overflow: bool, device: &Device) {
        let guard = may_overflow.then(|| step.terms[TRAIN_LOSS].0.clone());
        let new: Vec<_> =
            step.terms.keys().filter(|it| !self.names.contains(it)).cloned().collect();
        if !new.is_empty() {
            let zeros = upload(&vec![0.0; 2 * new.len()], device);
            let grown = self.sums.take().map(|sums| Tensor::cat(vec![sums, zeros.clone()], 0));
            self.sums = Some(grown.unwrap_or(zeros));
            self.names.extend(new);
        }
        let terms = self.names.iter().flat_map(|name| match step.terms.remove(name) {
            Some((numerator, denominator)) => [Term::Value(numerator), denominator],
            None => [Term::Count(0.0), Term::Count(0.0)],
        });
        self.sums = self.sums.take().map(|sums| add_terms(sums, terms.collect(), guard));
    }
}

#[cfg(test)]
mod tests {
    use flatlab_kernels::test_device::device;

    use super::*;

    #[test]
    fn figures_may_come_late_twice_or_not_at_all_and_a_step_without_a_loss_adds_nothing() {
        let steps: [&[(&str, f32)]; 4] = [
            &[(TRAIN_LOSS, 1.0), ("early", 5.0)],
            &[(TRAIN_LOSS, 2.0), ("added", 7.0), ("added", 4.0)],
            &[(TRAIN_LOSS, f32::NAN), ("early", 9.0)],
            &[(TRAIN_LOSS, 4.0)],
        ];
        let mut sums = EpochSums::default();
        for figures in steps {
            let mut tally = Tally::default();
            for &(name, total) in figures {
                tally.add_mean(name, upload(&[total], &device()), 10);
            }
            sums.absorb(tally, true, &device());
        }
        let expected = [("early", [5.0, 10.0]), (TRAIN_LOSS, [7.0, 30.0]), ("added", [11.0, 20.0])];
        let found = pollster::block_on(sums.read()).unwrap();
        assert_eq!(found, expected.map(|(name, sums)| (name.to_owned(), sums)));
    }
}
