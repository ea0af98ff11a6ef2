//! All that describes a run, and the defaults that fill its gaps.

use std::path::PathBuf;

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::Config;
use flatlab_shared::data::{Normalisation, SIDE};
use flatlab_shared::method::Method;
use flatlab_shared::network::{Architecture, Family};
use flatlab_shared::recipe::{Precision, Recipe};
use flatlab_shared::setting::{Declared, Overrides};
use flatlab_shared::settings;
use flatlab_shared::step::Hyperparameter;
use flatlab_shared::tracking::Tracking;
use flatlab_shared::training::check_fit;

use super::method::MethodSettings;
use super::source::{NormalisationSettings, ReadingSettings};
use crate::data::DataSettings;

settings! {
    /// Which network to build.
    #[derive(Clone, Debug)]
    pub struct NetworkSettings under "Network" {
        /// Its depth and kind
        model: Option<Family> = None, help(&format!("{} [default: {}]", Family::help(), Family::default().name()));
        /// The first stage's channels [default: 64; 16 for the narrow models and a wrn's stem; 192 for vit-tiny]
        width: Option<usize> = None, placeholder("N");
    }
}

settings! {
    /// Where the first weights come from, if they are not drawn from the seed.
    #[derive(Clone, Debug)]
    pub struct StartSettings under "Network" {
        /// Start from a run folder or a weights file (safetensors, or PyTorch's)
        init: Option<PathBuf> = None, placeholder("MODEL");
    }
}

settings! {
    /// A run as `flatlab train` is told of it, but for its seed and device.
    #[derive(Clone, Debug)]
    pub struct RunSettings {}
    with {
        /// Its images.
        data: DataSettings, except ["severity"];
        /// Its network.
        network: NetworkSettings;
        /// Its first weights.
        start: StartSettings;
        /// Its normalisation and structure, and how those weights are read.
        reading: ReadingSettings;
        /// Its method.
        method: MethodSettings;
        /// Where it departs from that method's usual recipe, which depends on the data and network.
        recipe: Overrides<Recipe>;
        /// What is measured along it.
        tracking: Tracking;
    }
}

impl NetworkSettings {
    /// The network for data with that many classes.
    pub fn architecture(&self, classes: usize) -> Result<Architecture> {
        let family = self.model.unwrap_or_default();
        Ok(Architecture::new(family, self.width.unwrap_or(family.usual_width()), classes)?)
    }

    /// Refuses settings that contradict the weights given to `--init`.
    pub(super) fn check_against(&self, given: Architecture) -> Result<()> {
        if self.model.is_some_and(|it| it != given.family)
            || self.width.is_some_and(|it| it != given.width)
        {
            refuse!(
                "--init holds a {given}, which is not what --model and --width ask for\n  Leave those flags out."
            );
        }
        Ok(())
    }
}

impl RunSettings {
    /// The usual run of `method`. [`Declared::with`] changes any setting.
    pub fn of(method: Method) -> Self {
        Self { method: MethodSettings { method, ..MethodSettings::default() }, ..Self::default() }
    }

    /// Refuses what makes no sense on any data, and returns the recipe for two classes.
    pub(crate) fn trial_recipe(&self) -> Result<Recipe> {
        self.check()?;
        let architecture = self.network.architecture(2)?;
        architecture.check_side(self.data.image_size.unwrap_or(SIDE))?;
        let recipe = self.recipe(architecture, 0)?;
        // The weights of --init may be another network's, which trains for another number of epochs.
        Recipe { warmup: 0, ..recipe.clone() }.check()?;
        Ok(recipe)
    }

    /// The precision, if one was chosen. Otherwise the device decides.
    pub(crate) fn precision(&self) -> Option<Precision> {
        self.recipe.texts().get("precision")?.parse().ok()
    }

    /// The arguments that decide the data and the network.
    pub(crate) fn setup(&self) -> Vec<String> {
        let Self { data, reading, network, start, .. } = self;
        [data.arguments(), reading.arguments(), network.arguments(), start.arguments()].concat()
    }

    /// Puts the recipe and the tracking into `config`, for a training split of so many `images`.
    pub(super) fn apply(
        &self,
        config: &mut Config,
        architecture: Architecture,
        seed: u64,
        images: usize,
        is_by_class: bool,
    ) -> Result<()> {
        let mut recipe = self.recipe(architecture, seed)?;
        recipe.settle_order(is_by_class);
        check_fit(&recipe, self.method.method, architecture, [images, config.side()])?;
        if recipe.leave_out.is_some() && self.tracking.skips_tests() {
            refuse!(
                "a run that leaves an example out needs every epoch's test loss\n  Take test-every out."
            );
        }
        config.train_images = recipe.leave_out.map(|_| images);
        config.tracking = self.tracking.resolved();
        config.set_recipe(recipe, |key| self.method.method.ignores(key));
        Ok(())
    }

    /// These settings, with what they leave to be inferred as it was for the `stored` run.
    pub(crate) fn carrying_on(&self, stored: Option<&Config>) -> Result<Self> {
        let Some(stored) = stored else { return Ok(self.clone()) };
        let mut settings = Self { data: self.data.clone().decoding_as(stored), ..self.clone() };
        // Its classes were not matched to those of --init.
        if stored.took_data_as_stored() && self.start.init.is_some() && self.data.classes.is_empty()
        {
            settings.data.classes = vec!["sorted".into()];
        }
        let [was_in_order, is_open] = [&stored.recipe, &self.trial_recipe()?]
            .map(|it| !it.shuffle && it.fixed_order.is_none());
        Ok(settings.with((was_in_order && is_open).then_some(("fixed-order", "data")))?)
    }

    /// These settings, with the weights of `--init` read as they were for the `stored` run.
    pub(crate) fn reading_as(mut self, stored: Option<&Config>) -> Self {
        let is_file = self.start.init.as_ref().is_some_and(|path| !path.is_dir());
        let Some(stored) = stored.filter(|it| is_file && it.init.is_some()) else { return self };
        let ReadingSettings { unchecked, normalisation, structure, .. } = &mut self.reading;
        let Normalisation { mean, std } = normalisation.given().unwrap_or(stored.normalisation);
        *normalisation = NormalisationSettings { mean: Some(mean), std: Some(std) };
        (*structure, *unchecked) = (structure.or(stored.structure), true);
        self.data.image_size.get_or_insert(stored.side());
        self
    }

    /// How `wanted` differs from the `stored` run, which had the default of any hyperparameter that
    /// its method has gained since.
    pub(crate) fn differences(&self, stored: &Config, wanted: &Config) -> Result<Vec<String>> {
        let mut stored = stored.clone();
        for Hyperparameter { key, default, .. } in self.method.method.hyperparameters() {
            stored.recipe.hyperparameters.entry((*key).into()).or_insert(*default);
        }
        stored.differences(wanted)
    }

    fn recipe(&self, architecture: Architecture, seed: u64) -> Result<Recipe> {
        let MethodSettings { method, hyperparameters } = &self.method;
        let mut usual = Recipe { seed, ..method.recipe(architecture.classes) };
        usual.epochs = architecture.family.usual_epochs(usual.epochs);
        let own = hyperparameters.clone().into_iter().filter(|(key, _)| method.reads(key));
        usual.hyperparameters.extend(own);
        let optimizer = usual.clone().with(self.recipe.texts())?.optimizer;
        // A method may have defaults of its own for its own optimiser.
        let usual =
            if optimizer == usual.optimizer { usual } else { usual.with_optimizer(optimizer) };
        Ok(usual.with(self.recipe.texts())?)
    }

    /// The keys that were given a value, but mean nothing to the method.
    pub(super) fn unused(&self) -> impl Iterator<Item = &String> {
        let given = self.recipe.texts().keys().chain(self.method.hyperparameters.keys());
        given.filter(|key| self.method.method.ignores(key))
    }
}
