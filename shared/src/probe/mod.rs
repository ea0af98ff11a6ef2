//! The FSFP probe on any logits: add noise, count flips, correlate. All of it is in plain f64.

pub mod algorithm;
pub mod expectation;
pub mod flip;
mod settings;
mod survey;
#[cfg(test)]
mod tests;

pub use settings::Settings;
pub use survey::{Batch, Row, Survey, Sweep, survey};
