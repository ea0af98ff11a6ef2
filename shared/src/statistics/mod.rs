//! Means, t-tests and rank correlations. What cannot be computed is `None`, never NaN.

mod ranks;
mod sample;
mod t_test;

pub use ranks::{holm, spearman};
pub(crate) use sample::mean;
pub use sample::{MAX_VALUE, Sample, median};
pub use t_test::{LEVEL, Test};
