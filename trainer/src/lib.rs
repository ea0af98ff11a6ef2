//! flatlab's trainer: data, devices, runs and studies. The `flatlab` command is a thin layer over it.
//!
//! [`run::train`] fills a run folder, and `flatlab_results` compares such folders.
//! `examples/own_method.rs` does both, with a method of its own.
//! Progress and warnings go to stderr.

pub mod bench;
mod cache;
pub mod check;
pub mod console;
pub mod data;
pub mod device;
pub mod interrupt;
pub mod lock;
pub mod measuring;
mod predict;
pub mod progress;
pub mod reading;
pub mod run;
pub mod site;
pub mod study;
pub mod weights;
