//! Stands in for `gpu.rs` in a CPU-only build.

use anyhow::Result;
use flatlab_results::refusal::refuse;

use super::{Compute, Listing};

pub fn list() -> Vec<Listing> {
    Vec::new()
}

pub fn open_best() -> Result<Compute> {
    refuse!("this flatlab was built without the `gpu` feature")
}

pub fn open(_id: &str) -> Result<Compute> {
    open_best()
}

pub fn count_launches<T>(work: impl FnOnce() -> T) -> (T, u64) {
    (work(), 0)
}
