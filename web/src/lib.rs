//! The lessons with their engine, and what flatlab's pages are made of. The programs are in `bin/`.
//!
//! This crate serves those programs alone, and may change in any release.

#[cfg(feature = "engine")]
pub mod engine;
pub mod lessons;

#[cfg(feature = "page")]
pub mod chart;
#[cfg(feature = "page")]
pub mod controls;
#[cfg(feature = "page")]
pub mod download;
#[cfg(feature = "page")]
pub mod link;
#[cfg(feature = "page")]
pub mod raster;
#[cfg(feature = "page")]
pub mod table;
