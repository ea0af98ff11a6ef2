//! One training step, as a method and an optimiser see it.

mod hyperparameter;
pub(crate) mod loss_scale;
mod passes;
mod state;
pub(crate) mod tally;

pub use hyperparameter::Hyperparameter;
pub use passes::{Pass, Step, one_hot};
pub use state::State;
pub use tally::Tally;
