//! What the caller tells a reader, and the limits that all readers share.

use flatlab_shared::{Result, require};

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
    pub(super) fn admit(&self, shape: impl IntoIterator<Item = u64>) -> Result<()> {
        let count = shape.into_iter().fold(1, u64::saturating_mul);
        let most = self.most_values.unwrap_or(u64::MAX);
        require!(count <= most, "it has {count} values; here the limit is {most}");
        Ok(())
    }
}
