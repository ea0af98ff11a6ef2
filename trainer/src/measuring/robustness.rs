//! Scores every run of a study on other data, and keeps the scores as metrics.

use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::BUILT_IN_DATA;
use flatlab_results::stored::evaluations::Evaluation;
use flatlab_results::stored::layout::{CONFIG, RUNS};
use flatlab_results::stored::measures::{Digests, Split};
use flatlab_results::stored::run::StoredRun;
use flatlab_results::stored::study::runs_in;
use flatlab_results::stored::weights;
use flatlab_shared::data::{DeviceImages, Images};
use flatlab_shared::metrics::{Scores, score};
use serde::Serialize;

use super::evaluate::finite_logits;
use super::subject::ModelSettings;
use crate::console;
use crate::data::{Dataset, Inferred};
use crate::progress::Progress;
use crate::run::Source;

/// One run's scores, or why it has none.
#[derive(Serialize)]
pub struct RunScores {
    /// Its folder's name.
    pub run: String,
    /// Absent if it has a problem.
    #[serde(flatten)]
    pub scores: Option<Scores>,
    /// Such as `it has not finished`.
    pub problem: Option<String>,
}

/// What some runs make of the same images.
pub struct ScoredRuns {
    /// In the order of their names.
    pub runs: Vec<RunScores>,
    /// What was inferred of the images.
    pub inferred: Inferred,
}

fn folders(path: &Path) -> Vec<PathBuf> {
    if path.join(CONFIG).is_file() {
        vec![path.into()]
    } else {
        [runs_in(path), runs_in(&path.join(RUNS))].concat()
    }
}

/// Whether `path` is a study, or another folder of runs.
pub fn holds_runs(path: &Path) -> bool {
    !path.join(CONFIG).is_file() && !folders(path).is_empty()
}

/// The images as the runs that were trained on one data set take them.
struct Loaded {
    /// That data set's digest.
    own_digest: String,
    images: Images,
}

/// Scores each finished run at `path`, and keeps the scores under any `name`.
pub fn score_runs(
    path: &Path,
    settings: &ModelSettings,
    split: Split,
    name: Option<&str>,
) -> Result<ScoredRuns> {
    name.map_or(Ok(()), Evaluation::check_name)?;
    let (folders, compute) = (folders(path), settings.device.open()?);
    if folders.is_empty() {
        refuse!(
            "{} is neither a study nor a run, so --as has nowhere to keep the scores",
            path.display()
        );
    }
    let (mut loaded, mut described, mut inferred) = (None::<Loaded>, None, Inferred::default());
    let (mut runs, mut progress) =
        (Vec::new(), Progress::new("scoring runs", 0, folders.len() as u64));
    for folder in &folders {
        let run =
            std::path::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy().into();
        let source = match final_model(folder) {
            Ok(source) => source,
            Err(cause) => {
                runs.push(RunScores { run, scores: None, problem: Some(format!("{cause:#}")) });
                progress.advance(1);
                continue;
            }
        };
        let (_, config) = source.run.as_ref().expect("it came from a run folder");
        if loaded.as_ref().is_none_or(|it| it.own_digest != config.data_digest) {
            let dataset = source.load_data(&settings.data)?;
            if split == Split::Train {
                dataset.require_train()?;
            }
            if described.is_none() {
                console::note(dataset.summary());
                (described, inferred) = (
                    Some((describe(&dataset, settings, split), dataset.digest())),
                    dataset.inferred(),
                );
            }
            let images = if split == Split::Train { dataset.train } else { dataset.test };
            loaded = Some(Loaded { own_digest: config.data_digest.clone(), images });
        }
        let images = loaded.as_ref().expect("they were just loaded").images.clone();
        source.model.architecture().check_side(images.side())?;
        let images = DeviceImages::new(images, &config.normalisation, &compute.device);
        let scores = score(&finite_logits(&source, &images, folder)?, images.labels())?;
        if let Some((name, (data, data_digest))) = name.zip(described.clone()) {
            let subject = Digests {
                model_digest: weights::digest(&source.model.to_state_dict()),
                data_digest,
            };
            Evaluation::new(name, data, subject, scores).save(folder)?;
        }
        runs.push(RunScores { run, scores: Some(scores), problem: None });
        progress.advance(1);
    }
    if described.is_none() {
        let first = &runs[0];
        refuse!(
            "no run in {} can be scored; of {}: {}",
            path.display(),
            first.run,
            first.problem.as_deref().unwrap_or_default()
        );
    }
    Ok(ScoredRuns { runs, inferred })
}

fn final_model(folder: &Path) -> Result<Source> {
    match StoredRun::read(folder)? {
        Some(run) if run.diverged_in.is_some() => refuse!("it diverged"),
        Some(run) if run.is_finished() => Source::read(folder),
        _ => refuse!("it has not finished"),
    }
}

/// Such as `10000 test images of fog.npy, at severity 5`.
fn describe(dataset: &Dataset, settings: &ModelSettings, split: Split) -> String {
    let count = [&dataset.train, &dataset.test][split as usize].labels().len();
    let last = Path::new(&dataset.source).file_name().unwrap_or_default().to_string_lossy();
    // A folder must not pass for the data set of its name.
    let folder = if BUILT_IN_DATA.contains(&&*last) && last != dataset.source { "./" } else { "" };
    let severity =
        settings.data.severity.map(|level| format!(", at severity {level}")).unwrap_or_default();
    format!("{count} {} images of {folder}{last}{severity}", split.name())
}
