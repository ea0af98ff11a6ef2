//! Training, one step at a time. The caller owns the loop, and with it clocks, files and signals.

mod loss_scale;
mod snapshot;
mod step;
mod tally;
#[cfg(test)]
mod tests;
mod trainer;

pub(crate) use flatlab_kernels::vector::norm;
pub use snapshot::Snapshot;
pub(crate) use step::{Step, one_hot};
pub use trainer::Trainer;
