//! The operations that burn lacks, or runs too slowly on the CPU.
//!
//! Only this folder names a backend. Kernels enter through burn's extension mechanism, so their
//! callers see ordinary tensors on whatever device they were given. Feature maps are channels-last:
//! batch × height × width × channels.

mod cpu;
pub(crate) mod gather;
#[cfg(feature = "gpu")]
mod gpu;
pub(crate) mod layers;
pub(crate) mod noise;
