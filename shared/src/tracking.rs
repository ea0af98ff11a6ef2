//! What is measured along a run, and after which epochs. None of it changes a weight.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::setting::Declared;
use crate::settings;

const MOST: u64 = u32::MAX as u64;
const USUAL_EXAMPLES: u32 = 512;

settings! {
    /// When a run scores the test split, and when it finds its curvature.
    #[derive(Clone, Copy, Debug, Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    pub struct Tracking under "Along the run" {
        /// Score the test split only after every Nth epoch, and after the last [default: 1]
        test_every: Option<u32> = None, count(1, MOST);
        /// Find the training loss's top Hessian eigenvalue after every Nth epoch, and after the last
        curvature_every: Option<u32> = None, count(1, MOST);
        /// On at most this many training examples [default: 512]
        curvature_examples: Option<u32> = None, count(2, MOST), requires("curvature-every");
    }
}

fn is_due(every: u32, epoch: usize, epochs: usize) -> bool {
    (epoch + 1).is_multiple_of(every as usize) || epoch + 1 == epochs
}

impl Tracking {
    /// With one spelling for each meaning, so that runs compare.
    pub fn resolved(self) -> Self {
        let usual = self.curvature_every.map(|_| USUAL_EXAMPLES);
        Self {
            test_every: self.test_every.filter(|&it| it > 1),
            curvature_examples: self.curvature_examples.or(usual),
            ..self
        }
    }

    /// Whether any epoch goes without a test score.
    pub fn skips_tests(self) -> bool {
        self.test_every.is_some_and(|it| it > 1)
    }

    /// Whether the test split is scored after `epoch`, of so many `epochs`.
    pub fn tests_after(self, epoch: usize, epochs: usize) -> bool {
        is_due(self.test_every.unwrap_or(1), epoch, epochs)
    }

    /// How often the test split is scored within `part` of a run of so many `epochs`.
    pub fn tests_in(self, part: Range<usize>, epochs: usize) -> usize {
        part.filter(|&it| self.tests_after(it, epochs)).count()
    }

    /// Whether the top eigenvalue is found after `epoch`, of so many `epochs`.
    pub fn finds_curvature_after(self, epoch: usize, epochs: usize) -> bool {
        self.curvature_every.is_some_and(|every| is_due(every, epoch, epochs))
    }

    /// The most examples behind an eigenvalue, if the run tracks it.
    pub fn curvature_examples(self) -> Option<usize> {
        self.curvature_examples.map(|it| it as usize)
    }

    /// The most work that curvature adds to so many `epochs` on so many `images`, in images evaluated.
    #[cfg(feature = "tensor")]
    pub fn curvature_cost(self, epochs: usize, images: usize) -> usize {
        self.curvature_every.zip(self.curvature_examples()).map_or(0, |(every, examples)| {
            epochs.div_ceil(every as usize) * crate::measure::Tracker::cost(examples.min(images))
        })
    }
}
