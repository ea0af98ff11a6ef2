//! Readers for the arrays and tables that users bring. They take bytes, so a browser can use them.
//!
//! A file's kind is read from its first bytes, never from its name.

mod bundle;
mod columns;
mod form;
mod grid;
mod logits;
mod npy;
pub(crate) mod sheet;

#[doc(hidden)]
pub use columns::{MAX_COLUMN_BYTES, names_runs, read_columns, read_examples};
pub use logits::{LogitsFile, read_labels, read_logits, read_noise};

/// The most bytes in a file, or in an array once it is inflated.
pub const MAX_BYTES: u64 = 4 << 30;

/// The user's answers to what a file may leave open.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// Which array of an `.npz` or safetensors file to read.
    pub key: Option<String>,
    /// Whether a text file's first row of numbers names its columns.
    pub header: Option<bool>,
    /// Whether a text file's first column numbers its rows.
    pub index: Option<bool>,
    /// Where memory is scarce, the most values in an array.
    pub most_values: Option<u64>,
}

impl Hints {
    fn admit(&self, shape: impl IntoIterator<Item = u64>) -> flatlab_shared::Result<()> {
        let count = shape.into_iter().fold(1, u64::saturating_mul);
        let most = self.most_values.unwrap_or(u64::MAX);
        flatlab_shared::require!(count <= most, "it has {count} values; here the limit is {most}");
        Ok(())
    }
}

/// What an array or a column of labels is commonly called, [plainly](sheet::plain_name) spelt.
const LABEL_NAMES: &[&str] = &[
    "label",
    "labels",
    "target",
    "targets",
    "y",
    "y_true",
    "true",
    "true_label",
    "true_class",
    "class",
    "truth",
    "gt",
];

#[cfg(test)]
mod tests;
