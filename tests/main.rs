//! End-to-end tests of the `flatlab` binary, in one test program so that it is linked once.
//!
//! Tests in `software_gpu`, `real_data` and `slurm` need more than Rust, so they are ignored unless asked
//! for; `.ci/run` asks.
#![cfg_attr(
    not(target_os = "linux"),
    allow(unused, reason = "the tests that need Linux leave their helpers behind")
)]

mod as_trained;
mod commands;
mod damage;
mod data;
mod devices;
mod disasters;
mod dynamics;
mod harness;
mod images;
mod library;
mod measuring;
mod outputs;
mod parity;
mod real_data;
mod reports;
mod resuming;
mod serving;
mod slurm;
mod software_gpu;
mod stored_runs;
mod studies;
mod tables;
mod training;
mod tuning;
mod weights;
