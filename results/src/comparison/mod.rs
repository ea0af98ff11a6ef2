//! What can honestly be said of some runs: means, tests against a baseline, and correlations.

mod arm;
mod correlation;
mod difference;
mod paper;
#[cfg(test)]
mod tests;
mod verdict;

pub use arm::{Arm, Summary};
pub use correlation::Correlation;
pub use difference::{Difference, TestKind};
pub use paper::Published;
pub use verdict::{Comparison, compare};
