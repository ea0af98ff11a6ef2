//! Data sets by name or path, read whole and checked before anything trains.

mod archive;
mod arrays;
pub mod cifar;
mod classes;
mod dataset;
pub mod download;
mod entries;
pub(crate) mod fashion;
mod files;
mod folders;
mod inferred;
mod locate;
mod photo;
mod pickle;
mod pixels;
mod severity;
mod splits;

pub(crate) use classes::built_in_names;
pub use dataset::{DataSettings, Dataset, FASHION, plain_name};
pub use inferred::Inferred;
pub(crate) use photo::FULL_DEPTH;
