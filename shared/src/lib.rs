//! The arithmetic of flatlab: networks, training methods, measures and statistics.
//!
//! Nothing here touches a file, a clock or global random state, so the same code runs natively and
//! in wasm32. The modules that need burn sit behind the `tensor` feature.

// Without burn, the host-side halves of training have no caller.
#![cfg_attr(not(feature = "tensor"), allow(dead_code))]

pub mod data;
pub mod dynamics;
// Public for the sake of `require!`.
#[doc(hidden)]
pub mod error;
pub mod measure;
pub mod metrics;
pub mod network;
pub mod numbers;
pub mod probe;
pub mod random;
pub mod recipe;
pub mod setting;
pub mod statistics;
pub mod tracking;

#[cfg(feature = "tensor")]
pub mod evaluation;
#[cfg(feature = "tensor")]
pub mod method;
#[cfg(feature = "tensor")]
pub mod optimiser;
#[cfg(feature = "tensor")]
pub mod step;
#[cfg(feature = "tensor")]
pub mod training;

pub use error::{Error, Result, check_format};
