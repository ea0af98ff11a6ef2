//! Writes a logged run. Whenever its process is killed, the folder holds all that a call has returned from.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::about::{About, Identity};
use super::journal::{Figures, Journal, encode};
use super::taken::Taken;
use crate::atomic;
use crate::lock::Lock;
use crate::refusal::{OrRefuse, refuse};
use crate::runs::Status;
use crate::stored::config::Config;
use crate::stored::layout::{MANIFEST, METRICS, REPLACED};
use crate::stored::measures::Split;

const START_AGAIN: &str = "Choose another folder, or discard that run with overwrite=True.";

/// The one writer of a folder.
pub struct Logger {
    folder: PathBuf,
    lock: Lock,
    about: About,
    journal: Journal,
    /// Whether the file is known to end in a whole line, so that another may follow.
    can_append: bool,
    /// Whether it has one line for each epoch, in order.
    is_tidy: bool,
}

impl Logger {
    /// Begins the run in `folder`, or takes up the same run there. Another is refused, unless it is a
    /// logged one and may be overwritten. `note` is told of a wait.
    pub fn open(
        folder: &Path,
        identity: Identity,
        overwrite: bool,
        note: &dyn Fn(String),
    ) -> Result<Self> {
        identity.check().or_refuse(|| "cannot begin this run".into())?;
        let (lock, place) = (Lock::on_run(folder, "folder", note)?, folder.display());
        let (about, journal) = match About::read(folder)? {
            Some(about) if !overwrite => {
                let differences = about.identity.differences(&identity);
                if !differences.is_empty() {
                    refuse!(
                        "{place} holds another run: {}\n  {START_AGAIN}",
                        differences.join("; ")
                    );
                }
                let journal = Journal::read(folder, &about)?;
                (about, journal)
            }
            earlier => {
                if earlier.is_some() {
                    [METRICS, REPLACED].iter().try_for_each(|it| remove(&folder.join(it)))?;
                } else if folder.join(MANIFEST).exists()
                    || matches!(Config::read(folder), Ok(Some(_)))
                {
                    refuse!("{place} belongs to the flatlab command\n  Choose another folder.");
                } else if let Some(name) =
                    [METRICS, REPLACED].iter().find(|it| folder.join(it).exists())
                {
                    refuse!(
                        "{place} has a {name} that a run would overwrite\n  Choose another folder."
                    );
                }
                let about = About::new(identity);
                about.write(folder)?;
                (about, Journal::default())
            }
        };
        Ok(Self { folder: folder.into(), lock, about, journal, can_append: false, is_tidy: false })
    }

    /// How the run stands, and its furthest epoch or step.
    pub fn progress(&self) -> (Status, Option<u64>) {
        (self.about.status, self.journal.last())
    }

    /// Adds a `line` of figures to its epoch or step. To change a figure is to go back to that epoch,
    /// as after loading a checkpoint: later epochs are set aside. A finished run cannot go back.
    pub fn log(&mut self, line: Figures) -> Result<()> {
        let (unit, at, figures) =
            self.journal.check(line).or_refuse(|| "cannot log this".into())?;
        let stored = self.journal.rows.get(&at);
        let old = |name: &String| stored.and_then(|it| it.get(name)).map(Value::as_f64);
        let mut news = figures.iter().filter(|(name, value)| old(name) != Some(value.as_f64()));
        if stored.is_some() && news.clone().next().is_none() {
            return Ok(());
        }
        let changed = news.find(|it| old(it.0).is_some()).map(|it| it.0);
        let is_finished = self.about.status == Status::Finished;
        if let Some(name) = changed.filter(|_| is_finished) {
            refuse!(
                "{} has finished, with another `{name}` at {unit} {at}\n  \
                 Skip it if `run.finished`. {START_AGAIN}",
                self.folder.display()
            );
        }
        self.lock.check()?;
        let (is_further, goes_back) = (Some(at) > self.journal.last(), changed.is_some());
        let is_stale = |it: &Taken| goes_back && it.at >= Some(at);
        let carries_on = self.about.status != Status::Unfinished && (is_further || goes_back);
        if carries_on || self.about.measures.iter().any(is_stale) {
            self.change(|about| {
                (about.status, about.finished_at, about.error) = (Status::Unfinished, None, None);
                about.measures.retain(|it| !is_stale(it));
            })?;
        }
        if goes_back && Some(at) < self.journal.last() {
            let later = self.journal.rows.clone().split_off(&at);
            append(&self.folder.join(REPLACED), &encode(unit, &later))?;
            self.journal.rows.retain(|&it, _| it <= at);
            self.can_append = false;
        }
        let line = encode(unit, &[(at, figures.clone())].into());
        if !std::mem::take(&mut self.can_append) {
            self.rewrite()?;
        }
        self.is_tidy &= is_further;
        append(&self.folder.join(METRICS), &line)?;
        self.can_append = true;
        self.journal.merge(unit, at, figures);
        Ok(())
    }

    /// Keeps the JSON of `sharpness` or `probe`, as of the model `at` that epoch or step, else at the
    /// latest. A probe's may have [`Predictions`](crate::page::Predictions) under `predictions`.
    pub fn add(&mut self, result: &Value, at: Option<u64>, split: Option<Split>) -> Result<()> {
        let all = Taken::all(result, at.or(self.journal.last()), split);
        let all = all.or_refuse(|| "cannot add this".into())?;
        self.change(|About { measures, .. }| {
            for taken in all {
                measures.retain(|it| !it.is_replaced_by(&taken));
                let earlier = measures.iter_mut().filter(|it| it.at < taken.at);
                earlier.for_each(|it| it.predictions = None);
                measures.push(taken);
            }
        })
    }

    /// Says how the run ended, unless it had finished already, and lets the folder go.
    pub fn close(mut self, status: Option<Status>, error: Option<String>) -> Result<()> {
        let status = status.filter(|_| self.about.status != Status::Finished);
        if !self.is_tidy && (self.can_append || status.is_some()) {
            self.lock.check()?;
            self.rewrite()?;
        }
        let Some(status) = status else { return Ok(()) };
        let end = self.journal.last().filter(|_| status == Status::Finished);
        self.change(|it| (it.status, it.finished_at, it.error) = (status, end, error))
    }

    /// If the file cannot be written, nothing changes here either.
    fn change(&mut self, change: impl FnOnce(&mut About)) -> Result<()> {
        let mut about = self.about.clone();
        change(&mut about);
        self.lock.check()?;
        about.write(&self.folder).map(|()| self.about = about)
    }

    fn rewrite(&mut self) -> Result<()> {
        let text = encode(self.journal.unit(), &self.journal.rows);
        atomic::write(&self.folder.join(METRICS), text.as_bytes()).map(|()| self.is_tidy = true)
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_data()))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}
