//! The probe, on a visitor's own file.

use serde::{Deserialize, Serialize};

/// The largest file that a browser is asked to hold.
pub const MAX_BYTES: u64 = 64 << 20;

/// The settings. The file comes beside the request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scene {
    /// Tells one file from the next.
    pub file: u32,
    /// The array or the sheet to read, as `--key` and `--sheet` name them.
    pub key: Option<String>,
    /// As `--header`.
    pub header: Option<bool>,
    /// As `--index`.
    pub index: Option<bool>,
    /// As `--probabilities`.
    pub probabilities: Option<bool>,
    /// As `--columns`.
    pub columns: String,
    /// As `--ignore`.
    pub ignore: String,
    /// As `--label-column`.
    pub label: Option<String>,
    /// Fixes the noise.
    pub seed: u32,
}

/// What `flatlab probe` would say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// Rows and classes.
    pub shape: [usize; 2],
    /// How the file was read.
    pub notes: Vec<String>,
    /// Each trial's flips.
    pub flips: Vec<usize>,
    /// Their exact mean.
    pub expected_flips: f64,
    /// The mean over the batches.
    pub r_flat: f64,
    /// The middle margin.
    pub median_margin: f64,
    /// ε and the exact flip rate.
    pub sweep: Vec<[f64; 2]>,
    /// The likeliest to flip: row, prediction, margin and flip probability.
    pub fragile: Vec<(usize, usize, f64, f64)>,
    /// Accuracy, NLL and ECE, if the file has labels.
    pub scores: Option<[f64; 3]>,
}
