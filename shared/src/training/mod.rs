//! Training, one step at a time. The caller owns the loop, and with it clocks, files and signals.

mod snapshot;
#[cfg(test)]
mod tests;
mod trainer;

pub use snapshot::Snapshot;
pub use trainer::Trainer;
