//! How far a study has got, as a served page is told.

use serde::{Deserialize, Serialize};

/// Where a served page asks for its [`Progress`], beside its own address.
pub const PROGRESS: &str = "progress.json";

/// The state of some runs that may be training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Such as `3 done, 1 running, 5 waiting`.
    pub runs: String,
    /// Such as `about 4 minutes left`. It is empty if nothing can be said.
    pub time_left: String,
    /// The share of the training that is done, from 0 to 1.
    pub share: f64,
}
