//! One training step, as a method and an optimiser see it.

pub(crate) mod batch;
mod hyperparameter;
pub(crate) mod loss_scale;
mod passes;
mod state;
pub(crate) mod tally;

pub use flatlab_kernels::loss::one_hot;
pub use hyperparameter::Hyperparameter;
pub use passes::{Pass, Step};
pub use state::State;
pub use tally::Tally;
