//! The training split as a run met it: with its wrong labels, and without the example that it left out.

use anyhow::Result;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::measures::AsTrained;
use flatlab_shared::data::{Images, order};
use flatlab_shared::metrics::{Logits, Scores, score};

use crate::data::{DataSettings, Dataset};
use crate::run::Source;

/// The run's own images, with its own limits, if that is what lies where `dataset` came from.
fn own_data(source: &Source, dataset: &Dataset) -> Option<Dataset> {
    let (_, run) = source.run.as_ref()?;
    let data = Some(dataset.source.clone());
    let (train_limit, test_limit, validation) = (run.train_limit, run.test_limit, run.validation);
    let settings =
        DataSettings { data, train_limit, test_limit, validation, ..DataSettings::default() };
    source.load_data(&settings.decoding_as(run)).ok().filter(|it| it.digest() == run.data_digest)
}

/// The data that `settings` name. If it is a run's own, under whatever path, the training images are
/// those that the run had, unless `settings` have a limit of their own.
pub(super) fn load(source: &Source, settings: &DataSettings) -> Result<Dataset> {
    let dataset = source.load_data(settings)?;
    let Some((_, run)) = &source.run else { return Ok(dataset) };
    let train_limit = dataset.train_limit.or(run.train_limit);
    let validation = settings.validation.or(run.validation);
    let is_other =
        train_limit != dataset.train_limit || validation.filter(|&it| it > 0) != dataset.held_out();
    if is_other && own_data(source, &dataset).is_some() {
        return source.load_data(&DataSettings { train_limit, validation, ..settings.clone() });
    }
    Ok(dataset)
}

/// What a run made of a data set's training images.
pub(super) struct TrainedSplit {
    /// The places of the images that it did not leave out, and the label that it gave each.
    kept: Vec<usize>,
    labels: Vec<u32>,
    pub(super) summary: AsTrained,
}

impl TrainedSplit {
    /// `None` if the model trained on its data as it is, or `dataset` is other data.
    pub(super) fn of(source: &Source, dataset: &Dataset) -> Result<Option<Self>> {
        let run = source.run.as_ref().map(|it| &it.1);
        let Some(run) = run.filter(|it| it.recipe.alters_training_split()) else { return Ok(None) };
        // The wrong labels were drawn over the run's own split, of which these images may be a part.
        let own_labels = || Some(own_data(source, dataset)?.train.labels().to_vec());
        let true_labels = dataset.train.labels();
        let is_own = dataset.digest() == run.data_digest;
        let Some(split) = is_own.then(|| true_labels.to_vec()).or_else(own_labels) else {
            return Ok(None);
        };
        let given = order::labels_as_trained(&run.recipe, &split, true_labels, run.classes);
        let (kept, labels): (Vec<usize>, Vec<u32>) =
            given.into_iter().enumerate().filter_map(|(place, it)| Some((place, it?))).unzip();
        if kept.is_empty() {
            refuse!(
                "the only training image is the one that the run left out\n  Raise --train-limit."
            );
        }
        let wrong_labels =
            kept.iter().zip(&labels).filter(|&(&at, &it)| true_labels[at] != it).count();
        let summary = AsTrained { wrong_labels, left_out: kept.len() < true_labels.len() };
        Ok(Some(Self { kept, labels, summary }))
    }

    /// Given the data set's `images`.
    pub(super) fn images(&self, images: &Images) -> Result<Images> {
        Ok(images.select(&self.kept).relabelled(self.labels.clone(), images.classes())?)
    }

    /// Given the `logits` of the data set's images.
    pub(super) fn scores(&self, logits: &Logits) -> Result<Scores> {
        let [_, classes] = logits.shape();
        let rows = self.kept.iter().flat_map(|&row| &logits.values()[row * classes..][..classes]);
        Ok(score(&Logits::new(rows.copied().collect(), classes)?, &self.labels)?)
    }
}
