//! From studies, run folders and tables to one set of runs. Nothing here writes a file.

pub(crate) mod anonymous;
pub(crate) mod discovered;
mod evaluations;
mod logged;
mod logged_set;
mod measures;
mod naming;
pub(crate) mod series;
mod settings;
pub(crate) mod sources;
#[cfg(test)]
pub(crate) mod table_tests;
pub(crate) mod tables;

pub use series::{join_lone_runs, series_in, series_of_file};
pub use sources::{GivenTable, compare, compare_given, compare_with};
pub use tables::pool;
