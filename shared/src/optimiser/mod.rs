//! Optimisers. A method decides a step's gradient, and an optimiser the update.

mod definition;
mod sgd;

pub use definition::{Optimiser, Update};
pub use sgd::SGD;
