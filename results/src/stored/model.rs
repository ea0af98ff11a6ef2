//! A run's weights, held against its checkpoint and its measures.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use flatlab_shared::network::StateDict;

use super::checkpoint::{Checkpoint, Header};
use super::layout::{CHECKPOINT, METRICS, MODEL};
use super::measures::{Measurement, SavedMeasures, Split};
use super::run::{Agreement, StoredRun};
use super::study::ArmFile;
use super::weights::{decode, digest};

/// The weights after a run's latest epoch.
pub struct StoredModel {
    /// From its model's file or, if that is missing or damaged, from its checkpoint.
    pub tensors: Option<StateDict>,
    /// Theirs or, if they are lost, that which the measures of the final model record.
    pub digest: Option<String>,
    /// Whether the model's file is there, and holds anything else.
    pub is_damaged: bool,
}

impl StoredModel {
    /// That of the `run` in `folder`.
    pub fn read(folder: &Path, run: &StoredRun) -> Self {
        let bytes = fs::read(folder.join(MODEL));
        let is_there = !bytes.as_ref().is_err_and(|it| it.kind() == ErrorKind::NotFound);
        let written = bytes.ok().and_then(|bytes| decode(&bytes).ok());
        let written = written.map(|tensors| (digest(&tensors), tensors));
        let measured = measured_digests(folder, run);
        let is_measured = written.as_ref().is_some_and(|it| measured.contains(&it.0));
        // A digest covers the values alone. Where the names agree too, the checkpoint stays unread.
        let is_vouched_for = is_measured
            && written.as_ref().zip(Header::read(folder)).is_none_or(|((_, tensors), header)| {
                tensors.iter().map(|(name, array)| (name, &array.shape)).eq(&header.shapes)
            });
        if !is_vouched_for && let Some(tensors) = checkpointed(folder, run) {
            let is_damaged = is_there && written.is_none_or(|it| it.1 != tensors);
            return Self { digest: Some(digest(&tensors)), tensors: Some(tensors), is_damaged };
        }
        match written.filter(|_| is_measured || measured.is_empty()) {
            Some((digest, tensors)) => {
                Self { tensors: Some(tensors), digest: Some(digest), is_damaged: false }
            }
            None => {
                Self { tensors: None, digest: measured.into_iter().next(), is_damaged: is_there }
            }
        }
    }

    /// The files of its `run` that differ from the checkpoint, and can be written again from it.
    pub fn restorable(&self, run: &StoredRun) -> Vec<&'static str> {
        let files = [
            (METRICS, run.has_wrong_metrics()),
            (MODEL, self.is_damaged && self.tensors.is_some()),
        ];
        files.into_iter().filter_map(|(name, is_wrong)| is_wrong.then_some(name)).collect()
    }

    /// A clause on what is wrong with the files of its `run`, if anything is.
    pub fn damage(&self, run: &StoredRun) -> Option<String> {
        match self.restorable(run)[..] {
            [name] => Some(format!("its {name} differs from its checkpoint, which is used instead")),
            [first, second] => Some(format!(
                "its {first} and {second} differ from its checkpoint, which is used instead"
            )),
            _ => self.is_damaged.then(|| {
                format!("its {MODEL} has changed since it was written, and no {CHECKPOINT} can restore it")
            }),
        }
    }
}

/// The checkpoint's weights, if they are those that the model's file should hold.
fn checkpointed(folder: &Path, run: &StoredRun) -> Option<StateDict> {
    // An epoch's checkpoint is written first, then its model, then its metrics.
    if run.epochs.is_empty() || (run.metrics == Agreement::Lagging && !run.is_finished()) {
        return None;
    }
    let Checkpoint { model, history, .. } = Checkpoint::read(folder)?;
    (history.seconds == 0.0 && history.epochs.len() == run.epochs.len()).then_some(model)
}

/// Of the weights in measures that are known to be of a finished run's final model: its study asked
/// for them, or they repeat its last test loss.
fn measured_digests(folder: &Path, run: &StoredRun) -> Vec<String> {
    let last_loss = run.epochs.last().and_then(|it| it.test_nll).filter(|_| run.is_finished());
    let Some(last_loss) = last_loss else { return Vec::new() };
    let asked = ArmFile::read(folder).ok().flatten().map(|it| it.measured).unwrap_or_default();
    let repeats_loss = |it: &&Measurement| {
        it.request.split == Split::Test
            && it.request.subject.data_digest == run.config.data_digest
            && (it.scores.nll - last_loss).abs() <= 1e-6 * last_loss
    };
    let all = SavedMeasures::read(folder).measurements;
    let asked = all.iter().filter(|it| asked.contains(&it.variant()));
    let known = all.iter().filter(repeats_loss).chain(asked);
    known.map(|it| it.request.subject.model_digest.clone()).collect()
}
