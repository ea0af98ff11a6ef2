//! The trainer: data, devices, runs and studies.

#![allow(missing_docs)]

pub mod bench;
pub mod cache;
pub mod console;
pub mod data;
pub mod device;
pub mod dynamics;
pub mod failure;
pub mod interrupt;
pub mod lock;
pub mod measuring;
pub mod parity;
pub mod predict;
pub mod progress;
pub mod run;
pub mod site;
pub mod study;
pub mod svg;
pub mod weights;
