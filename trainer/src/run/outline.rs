//! What a run will be, found without training it.

use anyhow::Result;
use flatlab_results::stored::config::Config;
use flatlab_shared::network::Architecture;
use flatlab_shared::recipe::Precision;

use super::settings::RunSettings;
use super::start;
use crate::device::{Compute, Workload};

/// A run's resolved settings and its size.
#[derive(Clone)]
pub struct Outline {
    /// What its `config.toml` will hold.
    pub config: Config,
    /// Its network.
    pub architecture: Architecture,
    /// The size of its training split.
    pub train_images: usize,
    /// The size of its test split.
    pub test_images: usize,
    /// Whether the training split holds one class after another.
    is_by_class: bool,
    /// The pixels of both splits.
    data_bytes: u64,
}

impl Outline {
    /// Reads and checks the data and any initial weights.
    pub(crate) fn of(settings: &RunSettings) -> Result<Self> {
        let (config, model, dataset) = start::resolve(settings, 0, &Compute::cpu())?;
        let is_by_class = dataset.train.is_by_class();
        let data_bytes = dataset.bytes();
        let [train_images, test_images] = [dataset.train, dataset.test].map(|it| it.labels().len());
        Ok(Self {
            config,
            architecture: model.architecture(),
            train_images,
            test_images,
            is_by_class,
            data_bytes,
        })
    }

    /// The run with this data and network, and the recipe of `settings`.
    pub(crate) fn trained_as(&self, settings: &RunSettings, seed: u64) -> Result<Self> {
        let mut outline = self.clone();
        settings.apply(
            &mut outline.config,
            self.architecture,
            seed,
            self.train_images,
            self.is_by_class,
        )?;
        Ok(outline)
    }

    /// The images that it scores after an epoch.
    pub(crate) fn scored_images(&self) -> usize {
        self.test_images + self.config.validation.unwrap_or(0)
    }

    /// The pixels along a side of its inputs.
    pub fn side(&self) -> usize {
        self.config.side()
    }

    /// How many values the convolutions put out for one image.
    pub(crate) fn activations(&self) -> usize {
        self.architecture.activations(self.side())
    }

    /// What it asks of a device's memory, in that `precision`.
    pub fn workload(&self, precision: Precision) -> Workload {
        let Self { architecture, data_bytes, .. } = *self;
        Workload {
            architecture,
            side: self.side(),
            batch_size: self.batch_size(),
            precision,
            data_bytes,
        }
    }

    /// The images in a step.
    pub fn batch_size(&self) -> usize {
        self.config.recipe.batch_size.min(self.train_images)
    }
}
