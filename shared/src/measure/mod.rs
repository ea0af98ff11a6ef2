//! Measures of a trained model: its sharpness, curvature and flips, and the bounds on its gap.
//!
//! A measure sees an `Objective`. A model's is its `Landscape`: the loss in evaluation mode and in f32,
//! on copies of the weights. To add a measure, write a file like `builtin/adaptive.rs` and name it in
//! `builtin/mod.rs`.

mod outcome;
mod settings;

#[cfg(feature = "tensor")]
pub mod bounds;
#[cfg(feature = "tensor")]
mod builtin;
#[cfg(feature = "tensor")]
mod definition;
#[cfg(feature = "tensor")]
mod eigenvalues;
#[cfg(feature = "tensor")]
mod lanczos;
#[cfg(feature = "tensor")]
mod landscape;
#[cfg(feature = "tensor")]
mod objective;
#[cfg(feature = "tensor")]
mod rescale;
#[cfg(feature = "tensor")]
mod tracking;
#[cfg(feature = "tensor")]
pub mod vector;

#[cfg(all(test, feature = "tensor"))]
mod quadratic_tests;
#[cfg(all(test, feature = "tensor"))]
mod tests;

pub use outcome::{
    Curvature, Density, EDGE, LayerTrace, Outcome, Path, RESIDUAL, Sharpness, Slice, Spectrum,
    TOP_EIGENVALUE,
};
pub use settings::{FigureSettings, Settings};
#[cfg(feature = "tensor")]
pub use {
    builtin::slice,
    definition::Measure,
    landscape::Landscape,
    objective::{Objective, Pending},
    rescale::Rescaling,
    tracking::Tracker,
};
