//! Taking measures of a model: its data, what is saved already, and progress through the rest.

mod as_trained;
mod bounds;
mod end;
mod evaluate;
mod meter;
mod rescale;
mod robustness;
mod store;
mod subject;

pub use bounds::{MeasuredBounds, bounds_of};
pub use evaluate::{Evaluated, evaluate};
pub use rescale::{Figure, Rescaled, RescalingTrial, Version};
pub use robustness::{RunScores, ScoredRuns, holds_runs, score_runs};
pub use subject::{ModelSettings, Subject};
