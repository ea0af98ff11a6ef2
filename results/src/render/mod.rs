//! A comparison as text: first as [`Block`]s, and then for a terminal, Markdown or LaTeX; or as CSV.

pub(crate) mod answer;
pub(crate) mod block;
pub(crate) mod cautions;
mod column;
pub mod dynamics;
mod format;
pub mod latex;
pub mod markdown;
mod paper;
mod part;
mod size;
pub mod spreadsheet;
pub(crate) mod summary;
pub(crate) mod tables;
pub mod terminal;
#[cfg(test)]
mod tests;
pub(crate) mod words;

pub use block::Block;
pub use column::Column;
pub use format::Format;
pub use part::{Part, parts};
pub use summary::summary;
pub use tables::blocks;
