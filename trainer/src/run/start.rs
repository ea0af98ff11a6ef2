//! From settings to a trainer that is ready to step. Every refusal comes before the first step.

use std::path::Path;

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::{Config, Environment};
use flatlab_results::stored::layout::{CONFIG, FORMAT};
use flatlab_results::stored::metrics::EpochMetrics;
use flatlab_results::stored::weights;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::network::Model;
use flatlab_shared::recipe::Recipe;
use flatlab_shared::training::{Snapshot, Trainer};

use super::checkpoint::History;
use super::curvature::Curvature;
use super::epochs::Run;
use super::folder::Folder;
use super::settings::RunSettings;
use super::source::Source;
use crate::console;
use crate::data::Dataset;
use crate::device::{Compute, Workload};
use crate::reading::{Reading, Use};

/// Trains the run that `settings` describe in `out`, or finishes it, and returns its last epoch.
pub fn train(
    settings: &RunSettings,
    seed: u64,
    compute: &Compute,
    out: &Path,
) -> Result<EpochMetrics> {
    let earlier = Config::read(out).ok().flatten();
    let settings = &settings.carrying_on(earlier.as_ref())?.reading_as(earlier.as_ref());
    let (mut config, model, dataset) = resolve(settings, seed, compute)?;
    let recipe = &mut config.recipe;
    let earlier_precision = earlier.as_ref().map(|earlier| earlier.recipe.precision);
    let batch_size = recipe.batch_size.min(dataset.train.labels().len());
    compute.check_fits(&Workload {
        architecture: model.architecture(),
        side: dataset.train.side(),
        batch_size,
        precision: compute.precision(settings.precision().or(earlier_precision))?,
        data_bytes: dataset.bytes(),
    })?;

    let folder = Folder::lock(out)?;
    let stored = folder.config()?;
    let kept_precision = stored.as_ref().map(|stored| stored.recipe.precision);
    recipe.precision = compute.precision(settings.precision().or(kept_precision))?;
    if let Some(stored) = &stored {
        check_same(&settings.differences(stored, &config)?, out)?;
        folder.check_not_diverged()?;
    }
    announce(settings, &config, &model, &dataset)?;
    if let Some(reading) = stored.as_ref().unwrap_or(&config).init_reading.clone() {
        console::note(reading.try_into::<Reading>()?);
    }

    let curvature = Curvature::of(&config, &dataset.train, compute)?;
    let place = |images| DeviceImages::new(images, &config.normalisation, &compute.device);
    let ([train, test], validation) =
        ([dataset.train, dataset.test].map(place), dataset.validation.map(place));
    let (method, optimiser) = (settings.method.method, config.recipe.optimizer.into());
    let (trainer, history) = match folder.checkpoint()? {
        Some((snapshot, history)) => {
            let snapshot = Snapshot { structure: config.structure, ..snapshot };
            (Trainer::resume_with(method, optimiser, &config.recipe, snapshot, train)?, history)
        }
        None => {
            (Trainer::with(method, optimiser, &config.recipe, &model, train)?, History::default())
        }
    };
    let finished = history.epochs.len();
    let is_within_epoch = trainer
        .steps()
        .checked_sub(finished as u64 * trainer.steps_per_epoch())
        .is_some_and(|steps| steps <= trainer.steps_per_epoch());
    if trainer.architecture() != model.architecture()
        || finished > config.recipe.epochs
        || !is_within_epoch
    {
        refuse!(
            "the checkpoint in {} was not made with the settings in its {CONFIG}\n  If that file was edited, undo the edit.",
            out.display()
        );
    }
    drop(model);
    if finished < config.recipe.epochs {
        let kept = stored.as_ref().and_then(|stored| stored.latest_environment().kernel.as_deref());
        let (side, precision) = (config.side(), config.recipe.precision);
        let kernel =
            compute.kernels.ready(&trainer.architecture(), side, batch_size, precision, kept);
        config.environment.kernel = Some(kernel?);
    }
    folder.restore()?;
    folder.write_config(&match stored {
        Some(stored) if finished == config.recipe.epochs => {
            console::note(format!("{} has finished already", out.display()));
            Config { data: config.data, ..stored }
        }
        Some(stored) => {
            let steps = trainer.steps();
            console::note(format!(
                "resuming {} in epoch {finished}, after {steps} steps",
                out.display()
            ));
            stored.resumed(config.clone(), finished)
        }
        None => config.clone(),
    })?;
    let Config { recipe, tracking, .. } = config;
    Run { folder, recipe, tracking, compute, trainer, test, validation, curvature, history }
        .finish()
}

/// The settings, the initial weights and the data.
pub(crate) fn resolve(
    settings: &RunSettings,
    seed: u64,
    compute: &Compute,
) -> Result<(Config, Model, Dataset)> {
    // A nonsensical setting should not have to wait for a download.
    settings.trial_recipe()?;
    let (data, stated) = (&settings.data, &settings.reading);
    let (model, dataset, normalisation, reading) = match &settings.start.init {
        Some(path) => {
            let init = Source::select(path, &stated.selection)?;
            settings.network.check_against(init.model.architecture())?;
            let dataset = init.load_for_training(data)?;
            let (init, dataset, normalisation) = init.meet(dataset, data, stated, Use::Training)?;
            (init.model, dataset, normalisation, init.reading)
        }
        None => {
            let dataset = data.load()?;
            dataset.require_train()?;
            let normalisation = stated.normalisation.given().unwrap_or(dataset.normalisation);
            normalisation.check()?;
            let architecture = settings.network.architecture(dataset.train.classes())?;
            (
                Model::initial(architecture.with(stated.structure)?, seed),
                dataset,
                normalisation,
                None,
            )
        }
    };
    let init_digest = settings.start.init.as_ref().map(|_| weights::digest(&model.to_state_dict()));
    let architecture = model.architecture();
    let mut config = Config {
        format: FORMAT,
        data: dataset.source.clone(),
        train_limit: dataset.train_limit,
        test_limit: dataset.test_limit,
        validation: dataset.held_out(),
        data_digest: dataset.digest(),
        classes: architecture.classes,
        class_names: dataset.class_names.clone(),
        relabelled: dataset.is_relabelled,
        image_size: dataset.image_size(),
        bit_depth: dataset.bit_depth(),
        ignore_exif: dataset.ignores_exif(),
        normalisation,
        model: architecture.family.name(),
        width: architecture.width,
        structure: architecture.departures(),
        init: settings.start.init.as_ref().map(|path| path.to_string_lossy().into_owned()),
        init_digest,
        init_reading: reading.map(toml::Table::try_from).transpose()?,
        recipe: Default::default(),
        unread: Vec::new(),
        train_images: None,
        tracking: Default::default(),
        environment: environment(compute),
        resumed: Vec::new(),
    };
    let images = dataset.train.labels().len();
    settings.apply(&mut config, architecture, seed, images, dataset.train.is_by_class())?;
    Ok((config, model, dataset))
}

fn check_same(differences: &[String], out: &Path) -> Result<()> {
    if !differences.is_empty() {
        refuse!(
            "{} holds a run with other settings:\n    {}\n  Repeat its settings to resume it, or choose another --out.",
            out.display(),
            differences.join("\n    ")
        );
    }
    Ok(())
}

fn announce(
    settings: &RunSettings,
    config: &Config,
    model: &Model,
    dataset: &Dataset,
) -> Result<()> {
    let (recipe, architecture) = (&config.recipe, model.architecture());
    console::note(dataset.summary());
    console::note(format!("model: {architecture}; {} parameters", architecture.parameters()));
    let values = toml::Table::try_from(recipe)?;
    let names = settings.method.method.settings().iter().copied();
    let names =
        names.chain(["epochs", "batch-size", "lr"]).chain(Recipe::OMITTED.map(|[key, _]| key));
    let own = recipe.hyperparameters.iter().map(|(name, value)| format!("{name} {value:?}"));
    let tell = |name: &str| Some(format!("{name} {}", values.get(name)?).replace('"', ""));
    let told: Vec<String> = own.chain(names.chain(["seed"]).filter_map(tell)).collect();
    console::note(format!(
        "method: {}; {}, precision {}",
        recipe.method,
        told.join(", "),
        recipe.precision.name()
    ));
    for name in settings.unused() {
        console::note(format!("warning: --{name} has no effect on {}", recipe.method));
    }
    Ok(())
}

/// This build, on that device, before it has chosen a kernel.
fn environment(compute: &Compute) -> Environment {
    Environment {
        version: env!("CARGO_PKG_VERSION").into(),
        commit: env!("FLATLAB_COMMIT").into(),
        device: compute.listing.to_string(),
        kernel: None,
        threads: rayon::current_num_threads(),
    }
}
