//! From studies, run folders and tables to one set of runs. Nothing here writes a file.

pub(crate) mod anonymous;
pub(crate) mod discovered;
mod measures;
mod naming;
pub(crate) mod series;
pub(crate) mod sources;

pub use series::{series_in, series_of_file};
pub use sources::compare;
