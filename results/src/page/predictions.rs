//! What is kept of a model's test logits: their calibration, and enough rows to probe.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flatlab_shared::metrics::{Bin, calibration};
use flatlab_shared::numbers::Numbers;
use flatlab_shared::probe::{self, Survey};
use flatlab_shared::random::{Purpose, Stream};
use flatlab_shared::{Error, Result, require};
use serde::{Deserialize, Serialize};

/// A sample is one to four whole batches, and as near this many logits as that allows.
const USUAL_LOGITS: usize = 25_600;
/// With very many classes, it is less than a batch.
const MAX_LOGITS: usize = 1 << 17;

/// Both parts may be missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Predictions {
    /// Over every example.
    pub reliability: Vec<Bin>,
    /// A report keeps these for one run of each arm.
    pub logits: Option<LogitSample>,
}

impl Predictions {
    /// Without `labels` there is no reliability.
    pub fn of(logits: &Numbers<'_>, labels: Option<&[u32]>) -> Result<Self> {
        let calibration = labels.map(|it| calibration(logits, it, 1.0)).transpose()?;
        let reliability = calibration.map(|it| it.reliability).unwrap_or_default();
        Ok(Self { reliability, logits: LogitSample::of(logits) })
    }

    /// About the bytes of JSON for logits of this shape.
    pub fn bytes(rows: usize, classes: usize) -> usize {
        LogitSample::rows_kept(rows, classes) * classes * size_of::<f32>() * 4 / 3 + 1500
    }
}

/// Some rows of logits, in their order. Files of one shape give the same rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Packed", try_from = "Packed")]
pub struct LogitSample {
    out_of: usize,
    classes: usize,
    values: Vec<f32>,
}

/// JSON has no −∞ for a masked class, so the values are little-endian f32 in base64.
#[derive(Serialize, Deserialize)]
struct Packed {
    out_of: usize,
    classes: usize,
    values: String,
}

impl LogitSample {
    fn rows_kept(rows: usize, classes: usize) -> usize {
        let batch = probe::Settings::default().batch_size;
        let batches = (USUAL_LOGITS / classes / batch).clamp(1, 4);
        (batches * batch).min(MAX_LOGITS / classes).min(rows)
    }

    fn of(logits: &Numbers<'_>) -> Option<Self> {
        let (out_of, classes) = (logits.row_count(), logits.columns());
        let count = Self::rows_kept(out_of, classes);
        let mut rng = Stream::new(0, Purpose::RowSample, 1).rng();
        let mut rows = rand::seq::index::sample(&mut rng, out_of, count).into_vec();
        rows.sort_unstable();
        let values = rows.into_iter().flat_map(|row| logits.rows(row..row + 1));
        let sample = Self { out_of, classes, values: values.map(|it| it as f32).collect() };
        sample.can_be_probed().then_some(sample)
    }

    fn can_be_probed(&self) -> bool {
        let is_row = |row: &[f32]| {
            row.len() == self.classes
                && row.iter().all(|&it| it < f32::INFINITY)
                && row.iter().any(|it| it.is_finite())
        };
        self.classes >= 2
            && (1..=MAX_LOGITS).contains(&self.values.len())
            && self.values.chunks(self.classes).all(is_row)
    }

    /// How many rows it has, and out of how many.
    pub fn rows(&self) -> [usize; 2] {
        [self.values.len() / self.classes, self.out_of]
    }

    /// The rows, to be measured.
    pub(crate) fn numbers(&self) -> Numbers<'static> {
        Numbers::decoded(self.classes, self.values.iter().map(|&it| it.into()).collect())
    }

    /// What `flatlab probe --noise` finds in these rows.
    pub fn probe(&self, noise: f64) -> Result<Survey> {
        let settings = probe::Settings { noise, ..probe::Settings::default() };
        probe::survey(&self.numbers(), &settings, None, &mut |_| {})
    }
}

impl From<LogitSample> for Packed {
    fn from(LogitSample { out_of, classes, values }: LogitSample) -> Self {
        let bytes: Vec<u8> = values.into_iter().flat_map(f32::to_le_bytes).collect();
        Self { out_of, classes, values: STANDARD.encode(bytes) }
    }
}

impl TryFrom<Packed> for LogitSample {
    type Error = Error;

    fn try_from(Packed { out_of, classes, values }: Packed) -> Result<Self> {
        let bytes = STANDARD.decode(values).map_err(|it| Error::Invalid(it.to_string()))?;
        let (cells, rest) = bytes.as_chunks();
        let values = cells.iter().map(|&it| f32::from_le_bytes(it)).collect();
        let sample = Self { out_of, classes, values };
        require!(
            rest.is_empty() && sample.can_be_probed(),
            "a sample is not rows of {classes} logits"
        );
        Ok(sample)
    }
}
