//! Data as a stored model knows it: its run's own again, or other images, read as those were.

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::Config;
use flatlab_results::stored::weights::{DataRecord, Record};

use crate::console;
use crate::data::{DataSettings, Dataset, FULL_DEPTH, built_in_names};

/// The data that `settings` name, or else that of `run`.
pub(super) fn data_for(
    run: &Config,
    settings: &DataSettings,
    is_training: bool,
) -> Result<Dataset> {
    let image_size = settings.image_size.or(run.image_size);
    let settings = DataSettings { image_size, ..settings.clone() };
    if settings.data.is_none() {
        console::note("using that run's own data and limits; --data chooses other data");
        return load_again(run, &settings);
    }
    load_as(&known_to(run), &settings, is_training)
}

/// The data that `settings` name, decoded and labelled like the data that a model `knows`.
pub(super) fn load_as(
    knows: &DataRecord,
    settings: &DataSettings,
    is_training: bool,
) -> Result<Dataset> {
    let bit_depth = settings.bit_depth.or(knows.bit_depth);
    let ignore_exif = settings.ignore_exif || knows.ignore_exif;
    let mut dataset = DataSettings { bit_depth, ignore_exif, ..settings.clone() }.load()?;
    let is_own = dataset.digest() == knows.digest;
    // Training on other photographs starts afresh, with them upright.
    if is_training && !is_own && dataset.ignores_exif() && !settings.ignore_exif {
        dataset = DataSettings { bit_depth, ..settings.clone() }.load()?;
    }
    if let (Some(bits), Some(needed)) = (knows.bit_depth, dataset.bits_needed())
        && needed > bits
        && !is_own
        && settings.bit_depth.is_none()
    {
        refuse!(
            "the values in {} need {needed} bits, but the model was trained on images of {bits}\n  \
             Give --bit-depth {bits} to clip them, or --bit-depth {needed} to scale them.",
            dataset.source
        );
    }
    if is_own || !settings.classes.is_empty() || knows.class_names.is_empty() {
        return Ok(dataset);
    }
    matched(dataset, &knows.class_names)
}

fn matched(mut dataset: Dataset, names: &[String]) -> Result<Dataset> {
    if dataset.class_names == names {
        return Ok(dataset);
    }
    match dataset.places_among(names) {
        Ok(places) => {
            dataset.matched = dataset.class_names.iter().cloned().zip(places.clone()).collect();
            dataset.relabelled(&places, names)
        }
        Err(cause) => {
            dataset.unmatched = Some(format!(
                "the classes of {} are not the model's, so its labels do not apply: {cause}\n  \
                 If they only have other names, list them in the order of the logits with --classes, or give --classes sorted.",
                dataset.source
            ));
            Ok(dataset)
        }
    }
}

/// A run that kept no class names has them from its data, if that is still as it was.
pub(super) fn known_to(run: &Config) -> DataRecord {
    let mut record = Record::of(run).data;
    if !run.took_data_as_stored() {
        return record;
    }
    let DataRecord { class_names, bit_depth, ignore_exif, .. } = &mut record;
    (*class_names, *bit_depth, *ignore_exif) = match built_in_names(&run.data) {
        Some(names) => (names, None, false),
        None => match load_again(run, &DataSettings::default()) {
            Ok(own) => (own.class_names.clone(), own.bit_depth(), own.ignores_exif()),
            Err(_) => (Vec::new(), Some(FULL_DEPTH), true),
        },
    };
    record
}

fn load_again(run: &Config, settings: &DataSettings) -> Result<Dataset> {
    let own = DataSettings {
        data: Some(run.data.clone()),
        train_limit: settings.train_limit.or(run.train_limit),
        test_limit: settings.test_limit.or(run.test_limit),
        validation: settings.validation.or(run.validation),
        ..settings.clone().decoding_as(run)
    };
    let mut dataset = own.load()?;
    let is_whole = [own.train_limit, own.test_limit, dataset.image_size(), dataset.held_out()]
        == [run.train_limit, run.test_limit, run.image_size, run.validation];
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
