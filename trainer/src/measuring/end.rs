//! The model at which a path ends.

use std::path::Path;

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::measures::{END, END_DIGEST};
use flatlab_results::stored::weights::digest;
use flatlab_shared::data::Normalisation;
use flatlab_shared::network::Model;
use serde_json::{Map, Value};

use crate::data::Dataset;

/// Constants that were rounded, or found on a few images less, differ by no more than this.
const CLOSE: f64 = 2e-3;

/// How a model takes its images, and what its logits mean.
pub(super) struct Interface {
    side: usize,
    normalisation: Normalisation,
    labels: Vec<u32>,
}

impl Interface {
    pub(super) fn of(dataset: &Dataset, normalisation: Normalisation) -> Self {
        Self { side: dataset.test.side(), normalisation, labels: dataset.test.labels().into() }
    }

    /// Refuses the `other`, which is that of the model at `path`, unless it is this one.
    pub(super) fn check_same(&self, other: &Self, path: &Path) -> Result<()> {
        let constants = |it: &Self| [it.normalisation.mean, it.normalisation.std].concat();
        let is_close =
            constants(self).iter().zip(constants(other)).all(|(a, b)| (a - b).abs() <= CLOSE);
        let differences = [
            (self.side != other.side, "image size"),
            (!is_close, "normalisation"),
            (self.labels != other.labels, "order of classes"),
        ];
        if let Some((_, what)) = differences.into_iter().find(|it| it.0) {
            refuse!(
                "--to {} has another {what}, so no one loss covers both models",
                path.display()
            );
        }
        Ok(())
    }
}

pub(super) struct End {
    pub(super) model: Model,
    name: String,
}

impl End {
    pub(super) fn new(model: Model, path: &Path) -> Result<Self> {
        let name =
            std::fs::canonicalize(path)?.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { model, name })
    }

    /// What a path's outcome depends on, besides its points.
    pub(super) fn settings(&self) -> Map<String, Value> {
        let digest = digest(&self.model.to_state_dict());
        [(END, &self.name[..]), (END_DIGEST, &digest[..12])]
            .into_iter()
            .map(|(key, text)| (key.into(), text.into()))
            .collect()
    }
}
