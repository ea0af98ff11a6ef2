//! A run's weights for use outside training, restored first if they are damaged.

use std::path::Path;

use anyhow::Result;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::stored::layout::{CHECKPOINT, MODEL};
use flatlab_results::stored::model::StoredModel;
use flatlab_results::stored::run::StoredRun;
use flatlab_shared::network::Model;

use super::folder::Folder;
use crate::console;
use crate::weights::read_model;

/// Writes those files of the run in `folder` again that differ from its checkpoint, and returns the
/// run with its model. `None` if no run can be read there.
pub(crate) fn restore(folder: &Path) -> Option<(StoredRun, StoredModel)> {
    let run = StoredRun::read(folder).ok()??;
    let model = StoredModel::read(folder, &run);
    if !model.restorable(&run).is_empty()
        && let Err(cause) = Folder::lock(folder).and_then(|folder| folder.restore())
    {
        let (path, damage) = (folder.display(), model.damage(&run).unwrap_or_default());
        console::note(format!("warning: {path}: {damage}, but it is not restored: {cause:#}"));
    }
    Some((run, model))
}

/// The model after the latest epoch of the run in `folder`.
pub(super) fn model_of_run(folder: &Path) -> Result<Model> {
    // Without its metrics and its checkpoint, nothing can be held against the file.
    let Some((run, model)) = restore(folder) else { return read_model(&folder.join(MODEL)) };
    let (path, damage) = (folder.display(), model.damage(&run).unwrap_or_default());
    match model.tensors {
        Some(tensors) => {
            Model::from_state_dict(tensors).or_refuse(|| format!("cannot use {path}/{MODEL}"))
        }
        None if model.is_damaged => {
            refuse!(
                "cannot use {path}: {damage}\n  Restore it from a copy, or name that file itself to use it as it is."
            )
        }
        None if run.epochs.is_empty() => {
            refuse!("{path} has no {MODEL}: the run has not finished an epoch")
        }
        None => refuse!("{path} has lost its {MODEL}, and no {CHECKPOINT} can restore it"),
    }
}
