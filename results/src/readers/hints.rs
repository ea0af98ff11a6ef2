//! What the caller tells a reader, and the limits that all readers share.

use flatlab_shared::{Result, require};

/// The most bytes in a file, or in an array once it is inflated.
pub const MAX_BYTES: u64 = 4 << 30;

/// The user's answers to what a file may leave open. A column is given by its name, by the start
/// of that and `*`, or, if it has none, by its number from 0.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// Which array of an `.npz` or safetensors file to read.
    pub key: Option<String>,
    /// Which sheet of a workbook to read.
    pub sheet: Option<String>,
    /// Whether a first row of numbers names the columns.
    pub header: Option<bool>,
    /// Whether the first column numbers the rows.
    pub index: Option<bool>,
    /// The columns of values: a table's metrics, the runs of loss series, or the classes of logits.
    pub values: Vec<String>,
    /// The columns that are a table's settings.
    pub settings: Vec<String>,
    /// The columns to leave out.
    pub ignore: Vec<String>,
    /// The column that names each run's method.
    pub method: Option<String>,
    /// The column that says how far a run had got.
    pub step: Option<String>,
    /// The column that holds each example's label.
    pub label: Option<String>,
    /// Whether a classifier's outputs are probabilities, and not logits.
    pub probabilities: Option<bool>,
    /// Whether labels come in a file of their own.
    pub has_labels: bool,
    /// Whether those are joined to the logits by id, and not by position.
    pub by_id: Option<bool>,
    /// Whether each row of loss series is a run.
    pub transpose: Option<bool>,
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

    /// Every column that is named.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &String> {
        let lists = [&self.values, &self.settings, &self.ignore].into_iter().flatten();
        lists.chain(&self.method).chain(&self.step).chain(&self.label)
    }
}
