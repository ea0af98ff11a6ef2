//! The charts that commands and pages share. Each is built by one function, from plain values.

pub mod bifurcation;
pub mod landscape;
pub mod linear;
pub mod marks;
pub mod orbit;
pub mod overview;
#[cfg(test)]
mod overview_tests;
pub mod selection;
pub mod spectrum;
pub(crate) mod spread;
pub mod stability;
mod sweep_grid;
