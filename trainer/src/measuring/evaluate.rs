//! A saved model's logits and scores.

use std::path::Path;

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::measures::Split;
use flatlab_shared::data::DeviceImages;
use flatlab_shared::metrics::{Logits, Scores, score};

use super::as_trained::TrainedSplit;
use super::subject::ModelSettings;
use crate::data::Inferred;
use crate::reading::{Reading, Use};
use crate::run::Source;
use crate::{console, predict};

/// What a model makes of one split.
pub struct Evaluated {
    /// A row for each image.
    pub logits: Logits,
    /// Absent if the data has other classes than the model.
    pub scores: Option<Scores>,
    /// Those on the training split as the run trained on it, if that is not the data set's.
    pub scores_as_trained: Option<Scores>,
    /// How the model was read, if it came from a weights file.
    pub reading: Option<Reading>,
    /// What was inferred of the images.
    pub inferred: Inferred,
}

/// Evaluates the run folder or weights file at `path`. If it `needs_labels`, data with other
/// classes is refused.
pub fn evaluate(
    path: &Path,
    settings: &ModelSettings,
    split: Split,
    needs_labels: bool,
) -> Result<Evaluated> {
    let source = Source::select(path, &settings.reading.selection)?;
    let compute = settings.device.open()?;
    let load = if needs_labels { Source::load_data } else { Source::load_images };
    let dataset = load(&source, &settings.data)?;
    console::note(dataset.summary());
    if split == Split::Train {
        dataset.require_train()?;
    }
    let mismatch = source.class_mismatch(&dataset);
    let purpose = if mismatch.is_none() { Use::Scores } else { Use::Logits };
    let (source, dataset, normalisation) =
        source.meet(dataset, &settings.data, &settings.reading, purpose)?;

    let inferred = dataset.inferred();
    let trained = if split == Split::Train { TrainedSplit::of(&source, &dataset)? } else { None };
    let images = if split == Split::Train { dataset.train } else { dataset.test };
    let images = DeviceImages::new(images, &normalisation, &compute.device);
    let logits = finite_logits(&source, &images, path)?;
    mismatch.iter().for_each(|mismatch| console::note(format!("warning: {mismatch}")));
    let scores = mismatch.is_none().then(|| score(&logits, images.labels())).transpose()?;
    let scores_as_trained = trained.map(|it| it.scores(&logits)).transpose()?;
    Ok(Evaluated { logits, scores, scores_as_trained, reading: source.reading, inferred })
}

/// Those of the model from `path`, which is refused if they overflow.
pub(super) fn finite_logits(source: &Source, images: &DeviceImages, path: &Path) -> Result<Logits> {
    let logits = predict::logits(&source.model, images)?;
    if !logits.values().iter().all(|logit| logit.is_finite()) {
        refuse!(
            "the logits of {} overflow on these images: its weights have diverged",
            path.display()
        );
    }
    Ok(logits)
}
