//! Means, t-tests and rank correlations. What cannot be computed is `None`, never NaN.

mod holm;
mod ranks;
mod sample;
mod t_test;

pub use holm::{Corrected, holm};
pub use ranks::{spearman, spearman_within};
pub(crate) use sample::mean;
pub use sample::{MAX_VALUE, Sample, median};
pub use t_test::{LEVEL, Test};
