//! A study: from its file to a plan of runs, and the ways to carry that plan out.

mod estimate;
mod file;
mod local;
mod names;
mod plan;
mod pool;
mod presets;
mod record;
mod settings;
mod setups;
mod slots;
mod slurm;
pub mod task;

pub use estimate::{Estimate, RunEstimate, estimate};
pub use file::Design;
pub use local::{Findings, carry_out, refresh};
pub use plan::{Plan, Planned, Shard, Stage};
pub use presets::text_of;
pub use settings::{Measuring, StudyKeys, StudyOverrides, StudySettings};
pub use slurm::{Slurm, Submission};
