//! Training, one step at a time. The caller owns the loop, and with it clocks, files and signals.

mod augmentation;
mod feed;
mod fit;
mod snapshot;
#[cfg(test)]
mod tests;
mod trainer;

pub use fit::check_fit;
pub use snapshot::Snapshot;
pub use trainer::Trainer;
