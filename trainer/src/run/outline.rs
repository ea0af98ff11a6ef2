//! What a run will be, found without training it.

use anyhow::Result;
use flatlab_results::stored::config::Config;
use flatlab_shared::network::Architecture;

use super::{TrainFlags, start};
use crate::device::Compute;

#[derive(Clone)]
pub struct Outline {
    pub config: Config,
    pub architecture: Architecture,
    pub train_images: usize,
    pub test_images: usize,
    /// Whether the training split holds one class after another.
    pub is_by_class: bool,
}

impl Outline {
    /// Reads and checks the data and any initial weights.
    pub fn of(flags: &TrainFlags) -> Result<Self> {
        let (config, model, dataset) = start::resolve(flags, 0, &Compute::cpu())?;
        let is_by_class = dataset.train.labels().is_sorted();
        let [train_images, test_images] = [dataset.train, dataset.test].map(|it| it.labels().len());
        Ok(Self {
            config,
            architecture: model.architecture(),
            train_images,
            test_images,
            is_by_class,
        })
    }

    /// The run with this data and network, and the recipe of `flags`.
    pub fn trained_as(&self, flags: &TrainFlags, seed: u64) -> Result<Self> {
        let mut outline = self.clone();
        let mut recipe = flags.recipe(self.architecture, seed)?;
        recipe.precision = flags.training.precision.unwrap_or(recipe.precision);
        outline.config.set_training(recipe, flags.tracking.into(), self.train_images)?;
        Ok(outline)
    }

    /// The images in a step.
    pub fn batch_size(&self) -> usize {
        self.config.recipe.batch_size.min(self.train_images)
    }
}
