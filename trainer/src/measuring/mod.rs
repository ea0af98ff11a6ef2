//! Taking measures of a model: its data, what is saved already, and progress through the rest.

pub mod picture;
pub mod plot;
pub mod store;
mod subject;

pub use subject::{Meter, ModelSettings, Subject};
