//! What `sharpness` or `probe` found of a logged run's model, measure by measure.

use anyhow::{Context, Result, ensure};
use flatlab_shared::measure::{Outcome, Sharpness};
use flatlab_shared::metrics::Scores;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::page::Predictions;
use crate::stored::measures::{Digests, Measurement, Request, Split};

/// One measure, of the model as it was at one epoch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Taken {
    measure: String,
    /// The epoch or step, unless none had been logged.
    pub(crate) at: Option<u64>,
    pub(crate) split: Split,
    settings: Map<String, Value>,
    examples: usize,
    /// Whether only a sweep asked for its radius.
    pub(crate) swept: bool,
    base_loss: Option<f64>,
    /// The keys of the command's JSON.
    found: Map<String, Value>,
    /// Of a probe with labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) scores: Option<Scores>,
    /// Of the latest probe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) predictions: Option<Predictions>,
}

impl Taken {
    /// The measures in the JSON of either command. Without a `split`, sharpness is of the training
    /// examples, and a probe of the test examples.
    pub(super) fn all(result: &Value, at: Option<u64>, split: Option<Split>) -> Result<Vec<Self>> {
        let stated = serde_json::from_value(result["split"].clone()).ok();
        let mut all = Vec::from_iter(Self::of_probe(result, at, split.unwrap_or(Split::Test)));
        let sweep = result["sweep"].as_array().into_iter().flatten();
        for (index, part) in [result].into_iter().chain(sweep).enumerate() {
            for (measure, entry) in part.as_object().into_iter().flatten() {
                let mut found = entry.as_object().cloned().unwrap_or_default();
                let Some(Value::Object(settings)) = found.shift_remove("settings") else {
                    continue;
                };
                let examples = found.shift_remove("examples").and_then(|it| it.as_u64());
                let taken = Self {
                    measure: measure.clone(),
                    at,
                    split: split.or(stated).unwrap_or(Split::Train),
                    settings,
                    examples: examples.with_context(|| format!("`{measure}` has no `examples`"))?
                        as usize,
                    swept: index > 0,
                    base_loss: result["base_loss"].as_f64(),
                    found,
                    scores: None,
                    predictions: None,
                };
                if !all.iter().any(|it| it.is_replaced_by(&taken)) {
                    all.push(taken);
                }
            }
        }
        ensure!(!all.is_empty(), "it is not a result of `sharpness` or `probe`");
        Ok(all)
    }

    fn of_probe(result: &Value, at: Option<u64>, split: Split) -> Option<Self> {
        let pick = |keys: &[&str]| keys.iter().map(|&it| (it.into(), result[it].clone())).collect();
        let rows = result["rows"].as_u64()?;
        let mut found: Map<_, _> = pick(&["median_margin", "r_flat"]);
        let flip_rate = result["expected_flips"].as_f64()? / rows as f64;
        found.shift_insert(0, "flip_rate".into(), flip_rate.into());
        let mut scores: Map<_, _> = pick(&["accuracy", "nll", "ece"]);
        scores.insert("examples".into(), result["labelled_rows"].clone());
        Some(Self {
            measure: "flips".into(),
            at,
            split,
            settings: pick(&["noise", "trials", "batch_size"]),
            examples: rows as usize,
            swept: false,
            base_loss: None,
            found,
            scores: serde_json::from_value(scores.into()).ok(),
            predictions: serde_json::from_value(result["predictions"].clone()).ok(),
        })
    }

    /// The seed of a measure's draws may follow the run's, and makes it no other measure.
    fn settings(&self) -> Map<String, Value> {
        self.settings.clone().into_iter().filter(|it| it.0 != "seed").collect()
    }

    pub(super) fn is_replaced_by(&self, later: &Self) -> bool {
        let key = |it: &Self| json!([it.measure, it.at, it.split, it.settings(), it.examples]);
        key(self) == key(later)
    }

    /// As the trainer would have it, unless it holds nothing that a table or a page shows.
    pub(crate) fn measurement(&self) -> Option<Measurement> {
        let mut found = self.found.clone();
        let outcome = serde_json::from_value(found.clone().into()).ok().or_else(|| {
            let value = found.get("value").map(Value::as_f64);
            value.map(|value| Outcome::Sharpness(Sharpness { value, losses: Vec::new() }))
        });
        // A margin is infinite, and so null, where all other classes are masked.
        found.retain(|_, value| !value.is_null() && self.measure == "flips");
        let outcome = outcome.or_else(|| serde_json::from_value(found.into()).ok())?;
        let request = Request {
            measure: self.measure.clone(),
            split: self.split,
            settings: self.settings(),
            subject: Digests { model_digest: String::new(), data_digest: String::new() },
            as_trained: None,
        };
        let (unknown, nll) = (f64::NAN, self.base_loss.unwrap_or(f64::NAN));
        let scores = Scores { examples: self.examples, accuracy: unknown, nll, ece: unknown };
        Some(Measurement::new(request, true, String::new(), scores, outcome).of_logged_run())
    }
}
