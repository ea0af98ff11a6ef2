//! The arithmetic of flatlab: networks, training methods, measures and statistics.
//!
//! Nothing here touches a file, a clock or global random state, so the same code runs natively and
//! in wasm32. The modules that need burn sit behind the `tensor` feature. Those hidden from this
//! documentation serve flatlab's own programs, and may change in any release.

// Without burn, the host-side halves of training have no caller.
#![cfg_attr(not(feature = "tensor"), allow(dead_code))]

#[doc(hidden)]
pub mod colour;
pub mod data;
#[doc(hidden)]
pub mod digits;
#[doc(hidden)]
pub mod dynamics;
mod error;
pub mod files;
#[doc(hidden)]
pub mod lessons;
pub mod metrics;
pub mod network;
pub mod probe;
mod random;
pub mod recipe;
#[doc(hidden)]
pub mod report;
pub mod results;
mod simd;
pub mod statistics;

#[cfg(feature = "tensor")]
pub mod evaluation;
#[cfg(feature = "tensor")]
mod kernels;
#[cfg(feature = "tensor")]
pub mod measure;
#[cfg(feature = "tensor")]
pub mod method;
#[cfg(feature = "tensor")]
pub mod training;
#[cfg(feature = "tensor")]
mod transfer;

#[cfg(all(test, feature = "tensor"))]
mod test_device;

#[doc(hidden)]
pub use error::check_format;
pub use error::{Error, Result};
