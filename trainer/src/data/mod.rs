//! Data sets by name or path, read whole and checked before anything trains.

mod archive;
pub mod cifar;
mod dataset;
pub mod download;
mod entries;
pub(crate) mod fashion;
mod folders;
mod locate;
mod pickle;
mod splits;

pub use dataset::{DataSettings, Dataset, FASHION, class_counts, plain_name};
