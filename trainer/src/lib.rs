//! The trainer: data, devices, runs and studies.

#![allow(missing_docs)]

pub mod atomic;
pub mod bench;
pub mod cache;
pub mod console;
pub mod data;
pub mod device;
pub mod dynamics;
pub mod failure;
pub mod input;
pub mod interrupt;
pub mod measuring;
pub mod parity;
pub mod predict;
pub mod progress;
pub mod report;
pub mod results;
pub mod run;
pub mod site;
pub mod study;
pub mod svg;
pub mod weights;
