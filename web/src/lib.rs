//! What flatlab's pages are made of. The programs that use it are in `bin/`.
//!
//! This crate serves those programs alone, and may change in any release.

#![cfg(feature = "page")]

pub mod chart;
pub mod controls;
pub mod download;
pub mod link;
pub mod raster;
pub mod table;
pub mod toy;

pub use flatlab_shared::colour;
