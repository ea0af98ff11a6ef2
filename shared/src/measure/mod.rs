//! Measures of a trained model: its sharpness, curvature and flips, and the bounds on its gap.
//!
//! All are taken in evaluation mode and in f32, on copies of the weights. To add one, write a file
//! like `adaptive.rs` and name it in `MEASURES`.

mod outcome;
mod settings;

#[cfg(feature = "tensor")]
mod adaptive;
#[cfg(feature = "tensor")]
pub mod bounds;
#[cfg(feature = "tensor")]
mod flips;
#[cfg(feature = "tensor")]
mod hessian;
#[cfg(feature = "tensor")]
mod lanczos;
#[cfg(feature = "tensor")]
mod landscape;
#[cfg(feature = "tensor")]
mod random;
#[cfg(feature = "tensor")]
mod registry;
#[cfg(feature = "tensor")]
mod rescale;
#[cfg(feature = "tensor")]
pub mod slice;
#[cfg(all(test, feature = "tensor"))]
mod tests;
#[cfg(feature = "tensor")]
mod tracking;
#[cfg(feature = "tensor")]
pub mod vector;

pub use outcome::{Curvature, EDGE, Flips, Outcome, RESIDUAL, Sharpness, Slice, TOP_EIGENVALUE};
pub use settings::Settings;
#[cfg(feature = "tensor")]
pub use {landscape::Landscape, registry::Measure, rescale::Rescaling, tracking::Tracker};
