//! What a weights file does not show: the network's structure, its image size and its normalisation.
//!
//! Together these are a reading. Batch norm's running statistics tell the common ones apart.

mod account;
mod constants;
mod decision;
mod scorer;
mod search;
mod ties;

pub use account::{Basis, Misfit, Reading};
pub(crate) use decision::{Question, Use};
pub(crate) use search::Stated;
