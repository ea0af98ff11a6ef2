//! The probe, on a visitor's own file.

use flatlab_results::readers::{Hints, read_logits};
use flatlab_shared::metrics::calibration;
use flatlab_shared::probe::{self, Sweep};
use flatlab_shared::{Result, require};
use serde::{Deserialize, Serialize};

/// The largest file that a browser is asked to hold.
pub const MAX_BYTES: u64 = 64 << 20;
const MAX_VALUES: u64 = 16_000_000;
const MAX_ROWS: usize = 1_000_000;
const FRAGILE_ROWS: usize = 8;

/// The settings. The file comes beside the request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scene {
    /// Tells one file from the next.
    pub file: u32,
    /// See [`Hints`].
    pub key: Option<String>,
    /// See [`Hints`].
    pub header: Option<bool>,
    /// See [`Hints`].
    pub index: Option<bool>,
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

impl Scene {
    pub(super) fn probe(&self, bytes: &[u8], noise: f64) -> Result<Picture> {
        let (key, header, index) = (self.key.clone(), self.header, self.index);
        let file =
            read_logits(bytes, &Hints { key, header, index, most_values: Some(MAX_VALUES) })?;
        let (logits, rows) = (&file.logits, file.logits.row_count());
        require!(rows <= MAX_ROWS, "it has {rows} rows; here the limit is {MAX_ROWS}");
        let settings = probe::Settings { noise, seed: self.seed.into(), ..Default::default() };
        let survey = probe::survey(logits, &settings, None, &mut |_| {})?;
        let scores = file.labels()?.map(|labels| calibration(logits, &labels, 1.0)).transpose()?;
        let fragile = |number: usize| {
            let row = survey.rows[number];
            (number, row.prediction, row.margin, row.flip_probability)
        };
        let sweep = Sweep::of(logits, settings.seed);
        Ok(Picture {
            shape: [rows, logits.columns()],
            expected_flips: survey.expected_flips(),
            r_flat: survey.r_flat,
            median_margin: survey.median_margin(),
            sweep: sweep.iter().map(|it| [it.noise, it.flip_rate]).collect(),
            fragile: survey.most_fragile(FRAGILE_ROWS).into_iter().map(fragile).collect(),
            scores: scores.map(|it| [it.scores.accuracy, it.scores.nll, it.scores.ece]),
            flips: survey.flips,
            notes: file.notes,
        })
    }
}
