//! Checks on the files that flags name for writing.

pub use flatlab_results::output::{check_distinct, check_output};
