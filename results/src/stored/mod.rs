//! The files of runs and studies, whose formats are kept for ever.

pub mod checkpoint;
pub mod config;
pub mod dynamics;
pub mod evaluations;
pub mod layout;
pub mod logged;
pub mod measures;
pub mod metrics;
pub mod model;
pub mod predictions;
pub mod run;
pub mod study;
pub mod weights;
