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
use crate::device::Compute;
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

/// Scores runs one after another, and loads the images again only for a run of other data.
struct Scorer<'a> {
    settings: &'a ModelSettings,
    split: Split,
    compute: Compute,
    /// The digest of the last run's own data, and the images as such a run takes them.
    loaded: Option<(String, Images)>,
    /// The images as the first run took them: their description, their digest and what was inferred.
    first: Option<(String, String, Inferred)>,
}

impl Scorer<'_> {
    fn images_for(&mut self, source: &Source) -> Result<Images> {
        let own_digest = &source.run.as_ref().expect("it came from a run folder").1.data_digest;
        if let Some((_, images)) = self.loaded.as_ref().filter(|it| it.0 == *own_digest) {
            return Ok(images.clone());
        }
        let (dataset, split) = (source.load_data(&self.settings.data)?, self.split);
        if split == Split::Train {
            dataset.require_train()?;
        }
        self.first.get_or_insert_with(|| {
            console::note(dataset.summary());
            (describe(&dataset, self.settings, split), dataset.digest(), dataset.inferred())
        });
        let images = if split == Split::Train { dataset.train } else { dataset.test };
        Ok(self.loaded.insert((own_digest.clone(), images)).1.clone())
    }

    /// The scores of the run in `folder`, and what they are of.
    fn score(&mut self, folder: &Path) -> Result<(Scores, String, Digests)> {
        let source = final_model(folder)?;
        let normalisation = source.normalisation_of_run(&self.settings.reading)?;
        let normalisation = normalisation.expect("it came from a run folder");
        let images = self.images_for(&source)?;
        source.model.architecture().check_side(images.side())?;
        let images = DeviceImages::new(images, &normalisation, &self.compute.device);
        let scores = score(&finite_logits(&source, &images, folder)?, images.labels())?;
        let (data, data_digest, _) = self.first.clone().expect("the images are loaded");
        let model_digest = weights::digest(&source.model.to_state_dict());
        Ok((scores, data, Digests { model_digest, data_digest }))
    }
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
    let mut scorer = Scorer { settings, split, compute, loaded: None, first: None };
    let (mut runs, mut progress) =
        (Vec::new(), Progress::new("scoring runs", 0, folders.len() as u64));
    for folder in &folders {
        let run =
            std::path::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy().into();
        runs.push(match scorer.score(folder) {
            Ok((scores, data, subject)) => {
                if let Some(name) = name {
                    Evaluation::new(name, data, subject, scores).save(folder)?;
                }
                RunScores { run, scores: Some(scores), problem: None }
            }
            Err(cause) => RunScores { run, scores: None, problem: Some(format!("{cause:#}")) },
        });
        progress.advance(1);
    }
    let Some((.., inferred)) = scorer.first.filter(|_| runs.iter().any(|it| it.scores.is_some()))
    else {
        let first = &runs[0];
        refuse!(
            "no run in {} can be scored; of {}: {}",
            path.display(),
            first.run,
            first.problem.as_deref().unwrap_or_default()
        );
    };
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
