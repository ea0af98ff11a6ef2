//! Operations that burn lacks, each in plain Rust for the CPU and as a twin for GPUs.
//!
//! Only this folder names a backend. Kernels enter through burn's extension mechanism, so their
//! callers see ordinary tensors on whatever device they were given.

pub(crate) mod gather;
pub(crate) mod noise;

#[cfg(feature = "gpu")]
mod gpu;
