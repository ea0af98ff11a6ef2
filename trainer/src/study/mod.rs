//! A study: from its file to a plan of runs, and the ways to carry that plan out.

pub mod estimate;
mod file;
mod flags;
mod names;
mod plan;
pub mod pool;
pub mod record;
mod settings;
pub mod slurm;
pub mod task;

pub use file::text_of;
pub use plan::{Plan, Shard};
pub use settings::Overrides;
