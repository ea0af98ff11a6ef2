//! One epoch's line of `metrics.jsonl`, and its form for people.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::digits::percent;
use crate::runs::VALIDATION_SCORES;

/// The key of the number of examples behind an epoch's eigenvalue.
pub const CURVATURE_EXAMPLES: &str = "curvature_examples";

/// What one epoch of training gave.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct EpochMetrics {
    /// Counted from 0.
    pub epoch: usize,
    /// The learning rate.
    pub lr: f64,
    /// The mean over its steps.
    pub train_loss: f64,
    /// Likewise, as a fraction.
    pub train_accuracy: f64,
    /// Null, like the next two, in the epochs that `--test-every` skips.
    pub test_accuracy: Option<f64>,
    /// The mean negative log-likelihood.
    pub test_nll: Option<f64>,
    /// The expected calibration error.
    pub test_ece: Option<f64>,
    /// Spent on the training steps, without evaluating or saving.
    pub seconds: f64,
    /// The method's diagnostics, those of mixed precision and the device, and any validation scores.
    #[serde(flatten)]
    pub diagnostics: BTreeMap<String, serde_json::Number>,
}

impl fmt::Display for EpochMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "train loss {:.4}, accuracy {}", self.train_loss, percent(self.train_accuracy))?;
        if let (Some(accuracy), Some(nll), Some(ece)) =
            (self.test_accuracy, self.test_nll, self.test_ece)
        {
            write!(f, " | test accuracy {}, NLL {nll:.4}, ECE {ece:.4}", percent(accuracy))?;
        }
        if let [(_, accuracy), (_, nll), _] = Vec::from_iter(self.validation_scores())[..] {
            write!(f, " | validation accuracy {}, NLL {nll:.4}", percent(accuracy))?;
        }
        write!(f, " | {:.1} s", self.seconds)
    }
}

impl EpochMetrics {
    /// The test split's scores by name, if it was scored.
    pub fn test_scores(&self) -> impl Iterator<Item = (&'static str, f64)> {
        [
            ("test_accuracy", self.test_accuracy),
            ("test_nll", self.test_nll),
            ("test_ece", self.test_ece),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }

    /// Those of the images that were held out, likewise.
    pub fn validation_scores(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let score = |name| Some((name, self.diagnostics.get(name)?.as_f64()?));
        VALIDATION_SCORES.into_iter().filter_map(score)
    }

    /// The other diagnostics as one line, if there are any.
    pub fn diagnostics_line(&self) -> Option<String> {
        let show = |(name, number): (&String, &serde_json::Number)| match number.as_u64() {
            Some(whole) => format!("{name} {whole}"),
            None => format!("{name} {}", (number.as_f64().unwrap_or(f64::NAN) * 1e5).round() / 1e5),
        };
        let others =
            self.diagnostics.iter().filter(|it| !VALIDATION_SCORES.contains(&it.0.as_str()));
        let parts: Vec<String> = others.map(show).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

/// Reads what [`encode`] writes.
pub fn parse(bytes: &[u8]) -> Result<Vec<EpochMetrics>> {
    Ok(serde_json::Deserializer::from_slice(bytes).into_iter().collect::<Result<_, _>>()?)
}

/// The file's text.
pub fn encode(epochs: &[EpochMetrics]) -> Result<String> {
    epochs.iter().map(|epoch| Ok(serde_json::to_string(epoch)? + "\n")).collect()
}
