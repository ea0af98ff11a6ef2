//! The operations in which training spends its time, written for flatlab's own networks.
//!
//! Only this crate names a backend, or has `unsafe`. Kernels enter through burn's extension
//! mechanism, so their callers see ordinary tensors on whatever device they were given. Feature maps
//! are channels-last: batch × height × width × channels.

pub mod counter;
pub mod image;
pub mod simd;

#[cfg(feature = "tensor")]
pub mod capacity;
#[cfg(feature = "tensor")]
pub mod conv_kernel;
#[cfg(feature = "tensor")]
mod cpu;
#[cfg(feature = "tensor")]
pub mod device;
#[cfg(feature = "tensor")]
pub mod gather;
#[cfg(feature = "tensor")]
pub mod launches;
#[cfg(feature = "tensor")]
pub mod layer;
#[cfg(feature = "tensor")]
pub mod linear;
#[cfg(feature = "tensor")]
pub mod loss;
#[cfg(feature = "tensor")]
mod maybe;
#[cfg(feature = "tensor")]
pub mod noise;
#[cfg(feature = "tensor")]
pub mod passes;
#[cfg(feature = "tensor")]
pub mod penalty;
#[cfg(feature = "tensor")]
mod reference;
#[cfg(feature = "tensor")]
pub mod running;
#[cfg(feature = "tensor")]
pub mod scaling;
#[cfg(feature = "tensor")]
#[doc(hidden)]
pub mod test_device;
#[cfg(feature = "tensor")]
pub mod transfer;
#[cfg(feature = "tensor")]
pub mod transformer;
#[cfg(feature = "tensor")]
pub mod trial;
#[cfg(feature = "tensor")]
pub mod vector;

#[cfg(feature = "gpu")]
mod gpu;
#[cfg(all(test, feature = "tensor"))]
mod twin_tests;
