//! Readers for the arrays and tables that users bring. They take bytes, so a browser can use them.
//!
//! ```text
//! workbook ─► delimited ─► layout ─► table ─► runs, series, logits and labels
//!                                npy, bundle ─► series, logits and labels
//! ```
//!
//! A file's kind is read from its first bytes, never from its name.

mod bundle;
mod classes;
mod contents;
mod delimited;
mod hints;
mod labels;
mod layout;
mod log;
mod logits;
pub(crate) mod names;
pub mod npy;
mod roles;
mod runs;
mod series;
mod table;
#[cfg(test)]
mod tests;
mod workbook;

pub use bundle::Bundle;
pub use contents::Contents;
pub use hints::{Hints, MAX_BYTES};
pub use logits::{LogitsFile, read_logits, read_noise};
pub use runs::{MAX_TABLE_BYTES, Row, RunTable, read_runs};
pub use series::{MAX_COLUMN_BYTES, read_examples, read_series};
