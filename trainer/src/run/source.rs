//! A MODEL argument: a run folder or a weights file, and the normalisation that goes with it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::Config;
use flatlab_results::stored::layout::CONFIG;
use flatlab_results::stored::weights;
use flatlab_shared::data::Normalisation;
use flatlab_shared::network::Model;
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;

use super::own_data::data_for;
use super::restore::model_of_run;
use crate::console;
use crate::data::{DataSettings, Dataset};
use crate::weights::read_model;

/// A model that a user named.
pub struct Source {
    /// Its weights.
    pub model: Model,
    /// Present if the model came from a run folder.
    pub run: Option<(PathBuf, Config)>,
}

impl Source {
    /// Reads a run folder or a weights file.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.is_dir() {
            return Ok(Self { model: read_model(path)?, run: None });
        }
        let Some(config) = Config::read(path)? else {
            refuse!(
                "{} is not a run folder: it has no {CONFIG}\n  Give a run folder or a weights file.",
                path.display()
            );
        };
        Ok(Self { model: model_of_run(path)?, run: Some((path.into(), config)) })
    }

    /// Loads the data that `settings` name or, if they name none, the run's own, with its limits.
    /// A run has it at its own size, and labelled by its own classes if the names allow.
    pub fn load_images(&self, settings: &DataSettings) -> Result<Dataset> {
        match &self.run {
            Some((_, run)) => data_for(run, settings),
            None => settings.load(),
        }
    }

    /// The same, for work that needs the labels too.
    pub fn load_data(&self, settings: &DataSettings) -> Result<Dataset> {
        let dataset = self.load_images(settings)?;
        if let Some(mismatch) = self.class_mismatch(&dataset) {
            refuse!("{mismatch}\n  Only `eval --save-logits` can do without them.");
        }
        Ok(dataset)
    }

    /// The same, for training on. The classes may be new ones, if they are as many.
    pub(super) fn load_for_training(&self, settings: &DataSettings) -> Result<Dataset> {
        let mut dataset = self.load_images(settings)?;
        dataset.unmatched = None;
        match self.class_mismatch(&dataset) {
            Some(mismatch) => refuse!("{mismatch}"),
            None => Ok(dataset),
        }
    }

    /// Why the labels of `dataset` do not apply to the model, if they do not.
    pub fn class_mismatch(&self, dataset: &Dataset) -> Option<String> {
        let (expected, found) = (self.model.architecture().classes, dataset.train.classes());
        let counts = (expected != found).then(|| {
            format!(
                "the model has {expected} classes, but {} has {found}, so its labels do not apply",
                dataset.source
            )
        });
        // Names say more, unless there are too many for any names to fit.
        dataset.unmatched.clone().filter(|_| found <= expected).or(counts)
    }

    /// How many of `dataset`'s images the model was trained on, if it is a run and that is its data.
    pub fn trained_on(&self, dataset: &Dataset) -> Option<usize> {
        let (_, run) = self.run.as_ref().filter(|(_, run)| run.data == dataset.source)?;
        Some(run.train_limit.unwrap_or(dataset.train_total))
    }

    /// The weights that a run began from, if they can still be had.
    pub fn initial_model(&self) -> Option<Model> {
        let (_, run) = self.run.as_ref()?;
        let Some(path) = &run.init else {
            return Some(Model::initial(self.model.architecture(), run.recipe.seed));
        };
        let model = Self::read(Path::new(path)).ok()?.model;
        (run.init_digest == Some(weights::digest(&model.to_state_dict()))).then_some(model)
    }
}

settings! {
    /// The constants that turn pixels into inputs, if not the training split's own.
    #[derive(Clone, Debug)]
    pub struct NormalisationSettings under "Data" {
        /// Input means, for pixels in [0, 1]; a run folder brings its own [default: the training split's]
        mean: Option<[f64; 3]> = None, placeholder("R,G,B"), requires("std");
        /// Input standard deviations, likewise
        std: Option<[f64; 3]> = None, placeholder("R,G,B"), requires("mean");
    }
}

impl NormalisationSettings {
    /// The run's, else these settings', else the data's.
    pub fn resolve(&self, source: Option<&Source>, dataset: &Dataset) -> Result<Normalisation> {
        let given = self.mean.zip(self.std).map(|(mean, std)| Normalisation { mean, std });
        let stored = source.and_then(|it| it.run.as_ref()).map(|(_, run)| run.normalisation);
        if given.is_some() && stored.is_some() {
            console::note("--mean and --std are ignored: a run folder brings its own");
        } else if source.is_some() && stored.or(given).is_none() {
            console::note(
                "inputs are normalised by this data's training split; --mean and --std give other constants",
            );
        }
        let normalisation = stored.or(given).unwrap_or(dataset.normalisation);
        normalisation.check()?;
        Ok(normalisation)
    }
}
