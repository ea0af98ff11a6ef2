//! A MODEL argument: a run folder or a weights file, and how it meets its images.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::Config;
use flatlab_results::stored::layout::{CONFIG, MODEL};
use flatlab_results::stored::weights::{Record, digest};
use flatlab_shared::data::Normalisation;
use flatlab_shared::network::{Model, Structure};
use flatlab_shared::setting::Declared;
use flatlab_shared::settings;

use super::own_data::{data_for, known_to, load_as};
use super::restore::model_of_run;
use crate::console;
use crate::data::{DataSettings, Dataset};
use crate::reading::{Question, Reading, Stated, Use};
use crate::weights::{self, Contents, Selection, Weights};

/// A model that a user named.
pub struct Source {
    /// Its weights.
    pub model: Model,
    /// Present if the model came from a run folder.
    pub run: Option<(PathBuf, Config)>,
    /// How a weights file was read, once it has met its images.
    pub reading: Option<Reading>,
    path: PathBuf,
    contents: Contents,
    /// The run whose model file this is, if the file has no record of its own.
    beside: Option<Config>,
}

impl Source {
    /// Reads a run folder, or a weights file with one network in it.
    pub fn read(path: &Path) -> Result<Self> {
        Self::select(path, &Selection::default())
    }

    /// Reads a run folder, or what `selection` chooses of a weights file.
    pub fn select(path: &Path, selection: &Selection) -> Result<Self> {
        if !path.is_dir() {
            let Weights { model, mut contents } = weights::read(path, selection)?;
            let beside = run_beside(path).filter(|_| contents.record.is_none());
            contents.record = contents.record.or(beside.as_ref().map(Record::of));
            return Ok(Self {
                model,
                run: None,
                reading: None,
                path: path.into(),
                contents,
                beside,
            });
        }
        let Some(config) = Config::read(path)? else {
            refuse!(
                "{} is not a run folder: it has no {CONFIG}\n  Give a run folder or a weights file.",
                path.display()
            );
        };
        let model = model_of_run(path)?.with(config.structure)?;
        let (run, contents) = (Some((path.into(), config)), Contents::default());
        Ok(Self { model, run, reading: None, path: path.into(), contents, beside: None })
    }

    /// Loads the data that `settings` name or, if they name none, the run's own, with its limits.
    /// For a model that flatlab trained, it is decoded as that model's was, and labelled by its
    /// classes if the names allow.
    pub fn load_images(&self, settings: &DataSettings) -> Result<Dataset> {
        self.load(settings, false)
    }

    fn load(&self, settings: &DataSettings, is_training: bool) -> Result<Dataset> {
        match (&self.run, &self.beside, &self.contents.record) {
            (Some((_, run)), ..) => data_for(run, settings, is_training),
            (_, Some(run), _) => load_as(&known_to(run), settings, is_training),
            (.., Some(record)) => load_as(&record.data, settings, is_training),
            _ => settings.load(),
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
        let mut dataset = self.load(settings, true)?;
        dataset.require_train()?;
        dataset.unmatched = None;
        let run = self.run.as_ref().map(|(_, run)| run.clone()).or_else(|| run_beside(&self.path));
        let seen = run.and_then(|run| images_seen(&run, &dataset));
        if let Some(held) = dataset.held_out().filter(|_| seen > Some(dataset.train_total)) {
            refuse!(
                "{} was trained on images that --validation {held} holds out, so they cannot judge it\n  \
                 Start from a run that held out at least as many.",
                self.path.display()
            );
        }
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
        images_seen(&self.run.as_ref()?.1, dataset)
    }

    /// The weights that a run began from, if they can still be had.
    pub fn initial_model(&self) -> Option<Model> {
        let (_, run) = self.run.as_ref()?;
        let Some(path) = &run.init else {
            return Some(Model::initial(self.model.architecture(), run.recipe.seed));
        };
        let (path, wanted) = (Path::new(path), run.init_digest.as_ref()?);
        let model = match path.is_dir() {
            true => Self::read(path).ok()?.model,
            false => weights::find(path, wanted)?,
        };
        (digest(&model.to_state_dict()) == *wanted).then_some(model)
    }

    /// The constants of its run, if it has one. `settings` that contradict the run are refused.
    pub(crate) fn normalisation_of_run(
        &self,
        settings: &ReadingSettings,
    ) -> Result<Option<Normalisation>> {
        let Some((_, run)) = &self.run else { return Ok(None) };
        let (architecture, normalisation) = (self.model.architecture(), run.normalisation);
        if architecture.with(settings.structure)? != architecture {
            refuse!(
                "{} was trained as a {}\n  Leave out the flags that say otherwise.",
                self.path.display(),
                architecture.described(architecture.structure())
            );
        }
        if settings.normalisation.given().is_some_and(|given| given != normalisation) {
            console::note("--mean and --std are ignored: a run folder brings its own");
        }
        normalisation.check()?;
        Ok(Some(normalisation))
    }

    /// Settles how the model meets `dataset`, which `data` loaded, and returns that at the right size
    /// with the constants for it. A run knows its own; a weights file gets its [`Reading`].
    pub(crate) fn meet(
        mut self,
        dataset: Dataset,
        data: &DataSettings,
        settings: &ReadingSettings,
        purpose: Use,
    ) -> Result<(Self, Dataset, Normalisation)> {
        self.model.architecture().check_side(dataset.train.side())?;
        if let Some(normalisation) = self.normalisation_of_run(settings)? {
            return Ok((self, dataset, normalisation));
        }
        let (given, structure) = (settings.normalisation.given(), settings.structure);
        let question = Question {
            path: &self.path,
            model: &self.model,
            contents: &self.contents,
            dataset: &dataset,
            data,
            stated: Stated { structure, side: data.image_size, normalisation: given },
            is_unchecked: settings.unchecked,
            purpose,
        };
        let reading = question.answer()?;
        let (dataset, normalisation) =
            (dataset.at_size(reading.image_size)?, reading.normalisation);
        (self.model, self.reading) = (self.model.with(reading.structure)?, Some(reading));
        Ok((self, dataset, normalisation))
    }
}

/// How many of the first images of `dataset` that `run` trained on, if it is its data.
fn images_seen(run: &Config, dataset: &Dataset) -> Option<usize> {
    let all = dataset.train_total + dataset.held_out().unwrap_or(0);
    let seen = run.train_limit.unwrap_or(all.saturating_sub(run.validation.unwrap_or(0)));
    (run.data == dataset.source).then_some(seen)
}

/// The run whose model file is at `path`.
fn run_beside(path: &Path) -> Option<Config> {
    let folder = path.parent().filter(|_| path.ends_with(MODEL))?;
    Config::read(folder).ok()?
}

settings! {
    /// The constants that turn pixels into inputs, if not the training split's own.
    #[derive(Clone, Debug)]
    pub struct NormalisationSettings under "Data" {
        /// Input means, for pixels in [0, 1]; a run folder brings its own [default: a weights file's, else the training split's]
        mean: Option<[f64; 3]> = None, placeholder("R,G,B"), requires("std");
        /// Input standard deviations, likewise
        std: Option<[f64; 3]> = None, placeholder("R,G,B"), requires("mean");
    }
}

impl NormalisationSettings {
    /// The constants, if they are stated.
    pub fn given(&self) -> Option<Normalisation> {
        self.mean.zip(self.std).map(|(mean, std)| Normalisation { mean, std })
    }
}

settings! {
    /// What is stated of a model's forward pass, but for its image size.
    #[derive(Clone, Debug)]
    pub struct ReadingSettings under "Weights file" {
        /// Use the reading as stated, and the usual one for the rest, though batch norm's statistics do not fit
        unchecked: bool = false;
    }
    with {
        /// Which tensors to use.
        selection: Selection;
        /// How pixels become inputs.
        normalisation: NormalisationSettings;
        /// How the layers are joined.
        structure: Structure;
    }
}
