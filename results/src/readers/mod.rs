//! Readers for the arrays and tables that users bring. They take bytes, so a browser can use them.
//!
//! A file's kind is read from its first bytes, never from its name.

mod bundle;
mod columns;
mod delimited;
mod hints;
mod logits;
mod matrix;
mod names;
mod npy;
mod run_rows;
mod runs;
mod structure;
#[cfg(test)]
mod tests;

pub use columns::{MAX_COLUMN_BYTES, names_runs, read_columns, read_examples};
pub use hints::{Hints, MAX_BYTES};
pub use logits::{LogitsFile, read_labels, read_logits, read_noise};
pub use runs::{MAX_TABLE_BYTES, is_table, read_table};
