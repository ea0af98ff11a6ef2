//! One epoch's line of `metrics.jsonl`, and its form for people.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::console::percent;

#[derive(Clone, Serialize, Deserialize)]
pub struct EpochMetrics {
    /// Counted from 0.
    pub epoch: usize,
    pub lr: f64,
    pub train_loss: f64,
    pub train_accuracy: f64,
    pub test_accuracy: f64,
    pub test_nll: f64,
    pub test_ece: f64,
    /// Spent on the training steps, without evaluating or saving.
    pub seconds: f64,
    /// The method's diagnostics, and those of mixed precision and the device.
    #[serde(flatten)]
    pub diagnostics: BTreeMap<String, serde_json::Number>,
}

impl fmt::Display for EpochMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "train loss {:.4}, accuracy {} | test accuracy {}, NLL {:.4}, ECE {:.4} | {:.1} s",
            self.train_loss,
            percent(self.train_accuracy),
            percent(self.test_accuracy),
            self.test_nll,
            self.test_ece,
            self.seconds
        )
    }
}

impl EpochMetrics {
    /// The diagnostics as one line, if there are any.
    pub fn diagnostics_line(&self) -> Option<String> {
        let show = |(name, number): (&String, &serde_json::Number)| match number.as_u64() {
            Some(whole) => format!("{name} {whole}"),
            None => format!("{name} {}", (number.as_f64().unwrap_or(f64::NAN) * 1e5).round() / 1e5),
        };
        let parts: Vec<String> = self.diagnostics.iter().map(show).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
