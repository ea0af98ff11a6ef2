//! A run's folder, held by one process, with every file replaced atomically.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use flatlab_results::atomic;
use flatlab_results::refusal::refuse;
use flatlab_results::stored::config::Config;
use flatlab_results::stored::layout::{CHECKPOINT, CONFIG, DIVERGED, METRICS, MODEL, PREDICTIONS};
use flatlab_results::stored::model::StoredModel;
use flatlab_results::stored::run::{Agreement, Divergence, StoredRun};
use flatlab_results::stored::{metrics, predictions, weights};
use flatlab_shared::metrics::Logits;
use flatlab_shared::network::StateDict;
use flatlab_shared::training::Snapshot;

use super::checkpoint::{self, History};
use crate::console;
use crate::lock::Lock;

/// The checkpoint before the latest, until the run ends.
const SPARE: &str = "checkpoint.spare";
/// Where a checkpoint that cannot be read is set aside.
pub const DAMAGED: &str = "checkpoint.damaged";

pub struct Folder {
    path: PathBuf,
    lock: Lock,
}

impl Folder {
    /// Creates the folder if need be, and holds it until dropped.
    pub fn lock(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), lock: Lock::on_run(path)? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The settings of the run that is here already, if one is.
    pub fn config(&self) -> Result<Option<Config>> {
        let config = Config::read(&self.path)?;
        let stranger = [MODEL, METRICS, CHECKPOINT, SPARE, PREDICTIONS, DIVERGED]
            .into_iter()
            .find(|name| self.path.join(name).exists());
        if let (None, Some(name)) = (&config, stranger) {
            refuse!(
                "{} has a {name} but no {CONFIG}, and a run would overwrite it\n  Choose another --out.",
                self.path.display()
            );
        }
        Ok(config)
    }

    pub fn write_config(&self, config: &Config) -> Result<()> {
        self.write(CONFIG, config.encode()?.as_bytes())
    }

    pub fn checkpoint(&self) -> Result<Option<(Snapshot, History)>> {
        let path = self.path.join(CHECKPOINT);
        let decoded = match fs::read(&path) {
            // Without a model, no epoch has ended, and starting over loses nothing.
            Err(error)
                if error.kind() == ErrorKind::NotFound && !self.path.join(MODEL).exists() =>
            {
                return Ok(None);
            }
            bytes => bytes.map_err(Into::into).and_then(|bytes| checkpoint::decode(&bytes)),
        };
        let fault = match decoded {
            Ok(checkpoint) => return Ok(Some(checkpoint)),
            Err(cause) => format!("{}, which is missing or damaged: {cause:#}", path.display()),
        };
        let spare = self.path.join(SPARE);
        let Some(earlier) = fs::read(&spare).ok().and_then(|it| checkpoint::decode(&it).ok())
        else {
            refuse!(
                "cannot resume from {fault}\n  \
                 Restore it from a copy, or start again with another --out."
            );
        };
        let cannot_replace = || format!("cannot replace {fault}");
        if path.exists() {
            self.set_aside(CHECKPOINT)?;
        }
        fs::rename(&spare, &path).with_context(cannot_replace)?;
        console::note(format!(
            "warning: cannot resume from {fault}\n  The checkpoint before it takes its place."
        ));
        Ok(Some(earlier))
    }

    pub fn write_checkpoint(&self, snapshot: &Snapshot, history: &History) -> Result<()> {
        let bytes = checkpoint::encode(snapshot, history)?;
        self.lock.check()?;
        self.drop_spare();
        // A link copies nothing, and the checkpoint never leaves its place. A file system without
        // links keeps no spare.
        let _ = fs::hard_link(self.path.join(CHECKPOINT), self.path.join(SPARE));
        self.write(CHECKPOINT, &bytes)
    }

    /// One that stays behind only takes up room.
    pub fn drop_spare(&self) {
        let _ = fs::remove_file(self.path.join(SPARE));
    }

    /// Writes the files that follow from a checkpoint taken at the end of an epoch.
    pub fn publish(&self, snapshot: &Snapshot, history: &History) -> Result<()> {
        self.write_model(&snapshot.model)?;
        self.write(METRICS, metrics::encode(&history.epochs)?.as_bytes())
    }

    fn write_model(&self, model: &StateDict) -> Result<()> {
        let config = self.config()?.with_context(|| format!("its {CONFIG} is gone"))?;
        self.write(MODEL, &weights::encode_model(model, &config)?)
    }

    /// Writes those files again that differ from the checkpoint, and says so.
    pub fn restore(&self) -> Result<()> {
        // Damage that the checkpoint cannot mend is named by whatever needs the file.
        let Ok(Some(run)) = StoredRun::read(&self.path) else { return Ok(()) };
        let model = StoredModel::read(&self.path, &run);
        // The model first, as after an epoch.
        for name in model.restorable(&run).into_iter().rev() {
            let mut kept = String::new();
            if run.metrics != Agreement::Lagging {
                kept = format!("; what it held is kept as {}", self.set_aside(name)?);
            }
            match model.tensors.as_ref().filter(|_| name == MODEL) {
                Some(tensors) => self.write_model(tensors)?,
                None => self.write(METRICS, metrics::encode(&run.epochs)?.as_bytes())?,
            }
            let path = self.path.join(name);
            console::note(format!(
                "warning: {} differed from the checkpoint, and is restored from it{kept}",
                path.display()
            ));
        }
        Ok(())
    }

    /// Renames a damaged file, which may be a user's work, and returns its new name.
    fn set_aside(&self, name: &str) -> Result<String> {
        let stem = name.split('.').next().unwrap_or(name);
        let names = [String::new()].into_iter().chain((2..).map(|count: u32| format!("-{count}")));
        let mut names = names.map(|count| format!("{stem}.damaged{count}"));
        let free = names.find(|it| !self.path.join(it).exists()).expect("the names have no end");
        let path = self.path.join(name);
        fs::rename(&path, self.path.join(&free))
            .with_context(|| format!("cannot move {}", path.display()))?;
        Ok(free)
    }

    pub fn write_predictions(&self, logits: &Logits, labels: &[u32]) -> Result<()> {
        self.write(PREDICTIONS, &predictions::encode(logits, labels)?)
    }

    /// Marks the run as diverged, and returns the error that says so.
    pub fn diverged(&self, epoch: usize) -> anyhow::Error {
        self.drop_spare();
        let marked = serde_json::to_vec(&Divergence { epoch }).map_err(Into::into);
        marked
            .and_then(|bytes| self.write(DIVERGED, &bytes))
            .err()
            .unwrap_or_else(|| self.divergence(epoch))
    }

    /// Fails if the run diverged before: the same steps would only diverge again.
    pub fn check_not_diverged(&self) -> Result<()> {
        Divergence::read(&self.path).map_or(Ok(()), |mark| Err(self.divergence(mark.epoch)))
    }

    fn divergence(&self, epoch: usize) -> anyhow::Error {
        anyhow!(
            "training diverged in epoch {epoch} (counted from 0): its numbers overflow\n  \
             {} keeps the last good checkpoint. Try a lower --lr, with another --out.",
            self.path.display()
        )
    }

    /// Leaves a file alone if it is up to date, so that a finished run can be run again for its result.
    fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        if name != CHECKPOINT && fs::read(&path).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        self.lock.check()?;
        atomic::write(&path, bytes).map_err(|cause| {
            anyhow!("{cause:#}\n  What was saved before is intact. Mend the cause, and the same command resumes.")
        })
    }
}
