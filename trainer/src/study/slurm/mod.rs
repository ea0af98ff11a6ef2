//! Submits a study to Slurm: arrays with a task for each run, and a job that gathers the results.

mod cluster;
mod options;
mod script;
mod submit;

pub use options::Slurm;
pub use submit::Submission;
