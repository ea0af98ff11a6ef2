//! The files of runs and studies, whose formats are kept for ever.
//!
//! Each can be parsed from memory, so that it can be fuzzed.

pub mod config;
pub mod dynamics;
pub mod layout;
pub mod measures;
pub mod metrics;
pub mod predictions;
pub mod run;
pub mod study;
pub mod weights;
