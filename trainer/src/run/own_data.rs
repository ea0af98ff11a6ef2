//! Data as a stored run knows it: its own again, or other images under its classes.

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::Config;

use crate::console;
use crate::data::{DataSettings, Dataset, built_in_names};

/// The data that `settings` name, or else that of `run`.
pub(super) fn data_for(run: &Config, settings: &DataSettings) -> Result<Dataset> {
    let image_size = settings.image_size.or(run.image_size);
    let settings = DataSettings { image_size, ..settings.clone() };
    if settings.data.is_none() {
        console::note("using that run's own data and limits; --data chooses other data");
        return load_again(run, &settings);
    }
    let dataset = settings.load()?;
    if !settings.classes.is_empty() || dataset.digest() == run.data_digest {
        return Ok(dataset);
    }
    match class_names(run) {
        Some(names) => matched(dataset, &names),
        None => Ok(dataset),
    }
}

fn matched(mut dataset: Dataset, names: &[String]) -> Result<Dataset> {
    if dataset.class_names == names {
        return Ok(dataset);
    }
    match dataset.places_among(names) {
        Ok(places) => {
            console::note("the data's classes are matched to the run's by name");
            dataset.relabelled(&places, names)
        }
        Err(cause) => {
            dataset.unmatched = Some(format!(
                "the classes of {} are not the run's, so its labels do not apply: {cause}\n  \
                 If they only have other names, list them in the run's order with --classes, or give --classes sorted.",
                dataset.source
            ));
            Ok(dataset)
        }
    }
}

/// A run that kept no names has those of its data, if that is still as it was.
fn class_names(run: &Config) -> Option<Vec<String>> {
    let own = || {
        let settings = DataSettings { image_size: run.image_size, ..DataSettings::default() };
        Some(load_again(run, &settings).ok()?.class_names)
    };
    let kept = Some(run.class_names.clone()).filter(|it| !it.is_empty());
    kept.or_else(|| built_in_names(&run.data)).or_else(own)
}

fn load_again(run: &Config, settings: &DataSettings) -> Result<Dataset> {
    let own = DataSettings {
        data: Some(run.data.clone()),
        train_limit: settings.train_limit.or(run.train_limit),
        test_limit: settings.test_limit.or(run.test_limit),
        ..settings.clone().decoding_as(run)
    };
    let mut dataset = own.load()?;
    let is_whole = [own.train_limit, own.test_limit, dataset.image_size()]
        == [run.train_limit, run.test_limit, run.image_size];
    if is_whole && dataset.digest() == run.data_digest {
        return Ok(dataset);
    }
    if own.classes.is_empty() && !run.class_names.is_empty() {
        dataset = matched(dataset, &run.class_names)?;
    }
    if is_whole && dataset.digest() != run.data_digest {
        refuse!(
            "{} has changed since the run was trained\n  Name it with --data to use it as it is now.",
            run.data
        );
    }
    Ok(dataset)
}
