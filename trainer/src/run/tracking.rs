//! What is measured along a run, and after which epochs. None of it changes a weight.

use std::ops::Range;

use flatlab_shared::measure::Tracker;
use serde::{Deserialize, Serialize};

const USUAL_EXAMPLES: u32 = 512;

/// Flags, and keys of `config.toml`.
#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(rename_all = "kebab-case")]
#[command(next_help_heading = "Along the run")]
pub struct Tracking {
    /// Score the test split only after every Nth epoch, and after the last [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    test_every: Option<u32>,
    /// Find the training loss's top Hessian eigenvalue after every Nth epoch, and after the last
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    curvature_every: Option<u32>,
    /// On at most this many training examples [default: 512]
    #[arg(long, value_name = "N", requires = "curvature_every", value_parser = clap::value_parser!(u32).range(2..))]
    curvature_examples: Option<u32>,
}

fn is_due(every: u32, epoch: usize, epochs: usize) -> bool {
    (epoch + 1).is_multiple_of(every as usize) || epoch + 1 == epochs
}

impl Tracking {
    /// With one spelling for each meaning, so that runs compare.
    pub(super) fn resolved(self) -> Self {
        let usual = self.curvature_every.map(|_| USUAL_EXAMPLES);
        Self {
            test_every: self.test_every.filter(|&it| it > 1),
            curvature_examples: self.curvature_examples.or(usual),
            ..self
        }
    }

    pub(super) fn skips_tests(self) -> bool {
        self.test_every.is_some_and(|it| it > 1)
    }

    pub(super) fn tests_after(self, epoch: usize, epochs: usize) -> bool {
        is_due(self.test_every.unwrap_or(1), epoch, epochs)
    }

    /// How often the test split is scored within `part` of a run of so many `epochs`.
    pub fn tests_in(self, part: Range<usize>, epochs: usize) -> usize {
        part.filter(|&it| self.tests_after(it, epochs)).count()
    }

    pub(super) fn finds_curvature_after(self, epoch: usize, epochs: usize) -> bool {
        self.curvature_every.is_some_and(|every| is_due(every, epoch, epochs))
    }

    pub(super) fn curvature_examples(self) -> Option<usize> {
        self.curvature_examples.map(|it| it as usize)
    }

    /// The most work that curvature adds to so many `epochs` on so many `images`, in images evaluated.
    pub fn curvature_cost(self, epochs: usize, images: usize) -> usize {
        self.curvature_every.zip(self.curvature_examples()).map_or(0, |(every, examples)| {
            epochs.div_ceil(every as usize) * Tracker::cost(examples.min(images))
        })
    }
}
