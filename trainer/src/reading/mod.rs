//! What a weights file does not show: the network's structure, its image size and its normalisation.
//!
//! Together these are a reading. Batch norm's running statistics tell the common ones apart. For a
//! network without any, the loss on the training images has to.

mod account;
mod by_loss;
mod constants;
mod decision;
mod scorer;
mod search;
mod ties;

pub use account::{Basis, Misfit, Reading};
pub(crate) use decision::{Question, Use};
pub(crate) use search::Stated;
