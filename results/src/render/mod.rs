//! A comparison as text: first as [`Block`]s, and then for a terminal, Markdown or LaTeX; or as CSV.

pub(crate) mod block;
mod column;
pub mod dynamics;
mod format;
mod latex;
mod markdown;
pub mod spreadsheet;
pub(crate) mod tables;
pub mod terminal;
pub(crate) mod words;

pub use block::Block;
pub use column::Column;
pub use format::Format;
pub use tables::{Part, blocks, parts};
