//! What can honestly be said of some runs: means, tests against a baseline, and correlations.

mod arm;
mod baseline;
mod correlation;
#[cfg(test)]
mod design_tests;
mod difference;
mod paper;
mod replicates;
mod selection;
#[cfg(test)]
mod tests;
mod verdict;

pub(crate) use arm::EPOCHS;
#[cfg(feature = "folders")]
pub(crate) use arm::is_epochs;
pub use arm::{Arm, Summary};
pub use correlation::Correlation;
pub use difference::{Difference, TestKind};
pub use paper::Published;
#[cfg(feature = "folders")]
pub(crate) use replicates::seed_without;
pub use selection::Selection;
pub use verdict::{Comparison, compare};
