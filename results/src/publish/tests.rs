//! Run folders that are written, compared and published with this crate alone.

use std::fs;
use std::path::Path;

use approx::assert_abs_diff_eq;

use super::collect;
use crate::gather::compare;
use crate::stored::config::Config;
use crate::stored::layout::{CONFIG, METRICS};
use crate::stored::metrics;

const FORMAT_1: &str = include_str!("../../../tests/fixtures/run-format-1/config.toml");
const EPOCHS: &str = include_str!("../../../tests/fixtures/run-format-1/metrics.jsonl");

/// The fixture's run under another method, which reads these settings.
fn config(method: &str, settings: &[&str], seed: u64) -> Config {
    let mut config = Config::parse(FORMAT_1.as_bytes()).unwrap();
    let mut recipe = config.recipe.clone();
    (recipe.method, recipe.seed) = (method.into(), seed);
    let ignores =
        |key: &str| ["lambda", "noise", "trials", "rho"].contains(&key) && !settings.contains(&key);
    config.set_recipe(recipe, ignores);
    config
}

/// A run that has finished at that test `accuracy`.
fn write_run(runs: &Path, mut config: Config, accuracy: f64) {
    let folder = runs.join(format!("{}-seed{}", config.recipe.method, config.recipe.seed));
    let mut epochs = metrics::parse(EPOCHS.as_bytes()).unwrap();
    epochs.last_mut().unwrap().test_accuracy = Some(accuracy);
    config.recipe.epochs = epochs.len();
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join(CONFIG), config.encode().unwrap()).unwrap();
    fs::write(folder.join(METRICS), metrics::encode(&epochs).unwrap()).unwrap();
}

#[test]
fn a_method_of_format_1_stores_every_setting_in_the_same_bytes() {
    assert_eq!(config("fsfp", &["lambda", "noise", "trials"], 0).encode().unwrap(), FORMAT_1);
    let sgd = config("sgd", &[], 0);
    assert!(sgd.encode().unwrap().contains("rho = 0.05"));
    assert!(!sgd.settings().unwrap().contains_key("rho"));
}

#[test]
fn a_method_from_outside_is_compared_and_shown_with_only_the_settings_that_it_reads() {
    let runs = tempfile::tempdir().unwrap();
    for (seed, accuracies) in [(0, [0.5, 0.625]), (1, [0.25, 0.625])] {
        let mut mine = config("mine", &["rho"], seed);
        mine.recipe.hyperparameters.insert("gamma".into(), 2.5);
        write_run(runs.path(), config("sgd", &[], seed), accuracies[0]);
        write_run(runs.path(), mine, accuracies[1]);
    }
    let paths = [runs.path().into()];

    let difference = &compare(&paths, None).unwrap().comparisons[0];
    assert_eq!([&difference.method, &difference.metric], ["mine", "test_accuracy"]);
    assert_abs_diff_eq!(difference.paired.unwrap().difference, 0.25);

    let report = collect(&paths, None, &()).unwrap();
    let settings = ["lambda", "rho", "gamma"].map(|key| report.runs[0].settings.get(key));
    assert_eq!(settings.map(|it| it.map(String::as_str)), [None, Some("0.05"), Some("2.5")]);
    let page = report.to_page("<!--title--><!--text--><!--data-->", None).unwrap();
    assert!(page.contains("gamma 2.5"));
}

#[test]
fn a_changed_hyperparameter_is_named_as_its_flag_is() {
    let [old, new] = [2.5, 3.5].map(|gamma| {
        let mut config = config("mine", &[], 0);
        config.recipe.hyperparameters.insert("gamma".into(), gamma);
        config
    });
    let stored = Config::parse(old.encode().unwrap().as_bytes()).unwrap();
    assert_eq!(stored.differences(&new).unwrap(), ["gamma was 2.5, and is now 3.5"]);
}
