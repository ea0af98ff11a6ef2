//! Carries out a study's runs on this machine, several at a time if asked.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeReader};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use flatlab_results::digits::percent;
use flatlab_results::stored::run::StoredRun;
use flatlab_results::stored::study::ArmFile;

use super::plan::{Plan, Planned};
use super::slots::Slot;
use super::task;
use crate::interrupt::Deferral;
use crate::interrupt::{INTERRUPTED, Interrupted};
use crate::progress::Progress;
use crate::run::{DAMAGED, TRAINING_COST};

const LOG: &str = "log.txt";

/// A run's work, in a unit that is roughly proportional to time.
struct Work {
    total: f64,
    /// The share of it that is training, and the share that is done.
    training: f64,
    done: f64,
}

impl Work {
    fn of(plan: &Plan, run: &Planned) -> Self {
        let (outline, epochs) = (&run.outline, run.outline.config.recipe.epochs as f64);
        let passes = run.settings.method.method.passes();
        let tests = outline.config.tracking.tests_in(0..epochs as usize, epochs as usize);
        let epoch = (passes * TRAINING_COST as usize * outline.train_images) as f64
            + (tests * outline.test_images) as f64 / epochs;
        let measuring = plan.settings.measuring.evaluations(outline.train_images)
            + outline.train_images
            + outline.test_images;
        let images = epochs * epoch + measuring as f64;
        Self {
            total: images * outline.activations() as f64 / 1e3,
            training: epochs * epoch / images,
            done: (epochs - run.epochs_left() as f64) * epoch / images,
        }
    }
}

enum Event {
    Started,
    Reached(f64),
    Ended(Result<ExitStatus>),
}

/// Carries out every one of `runs`, whatever becomes of the others.
pub fn run(plan: &Plan, runs: &[&Planned], slots: &[Slot], program: &Path) -> Result<()> {
    let works: Vec<Work> = runs.iter().map(|run| Work::of(plan, run)).collect();
    let mut reached: Vec<u64> = works.iter().map(|it| (it.done * it.total) as u64).collect();
    let mut progress =
        Progress::new("", reached.iter().sum(), works.iter().map(|it| it.total as u64).sum());
    let deferral = Deferral::begin();
    let queue = Mutex::new(0..runs.len());
    // Every child has this pipe as its stdin, and stops when the writer goes.
    let (lifeline, writer) = io::pipe()?;
    let (sender, events) = mpsc::channel();
    thread::scope(|scope| {
        let mut writer = Some(writer);
        for slot in slots {
            let (sender, queue, deferral, lifeline, works) =
                (sender.clone(), &queue, &deferral, &lifeline, &works);
            scope.spawn(move || {
                let next = || queue.lock().ok()?.next().filter(|_| !deferral.requested());
                while let Some(index) = next() {
                    let child = Child { program, plan, run: runs[index], index, events: &sender };
                    child.tell(Event::Started);
                    child.tell(Event::Ended(child.carry_out(
                        slot,
                        works[index].training,
                        lifeline,
                    )));
                }
            });
        }
        drop(sender);
        let (mut active, mut ended) = (Vec::new(), 0);
        loop {
            writer.take_if(|_| deferral.requested());
            let (index, event): (usize, Event) =
                match events.recv_timeout(Duration::from_millis(50)) {
                    Ok(event) => event,
                    Err(RecvTimeoutError::Timeout) => continue,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
            let (run, total) = (runs[index], works[index].total);
            match event {
                Event::Started => active.push(run.name.as_str()),
                Event::Reached(share) => {
                    let gain = ((share.min(1.0) * total) as u64).saturating_sub(reached[index]);
                    reached[index] += gain;
                    progress.advance(gain);
                    continue;
                }
                Event::Ended(_) if deferral.requested() => continue,
                Event::Ended(status) => {
                    active.retain(|name| *name != run.name);
                    ended += 1;
                    progress.shorten(total as u64 - reached[index]);
                    let left =
                        progress.time_left().map(|it| format!(" | {it}")).unwrap_or_default();
                    progress.line(format!(
                        "[{ended}/{}] {}: {}{left}",
                        runs.len(),
                        run.name,
                        outcome(run, status)
                    ));
                }
            }
            let more = if active.len() > 1 {
                format!(" and {} more", active.len() - 1)
            } else {
                String::new()
            };
            progress.set_label(format!("{}{more}", active.first().unwrap_or(&"")));
        }
    });
    if deferral.requested() {
        return Err(
            Interrupted(format!("saved {}; the same command resumes", plan.out.display())).into()
        );
    }
    Ok(())
}

struct Child<'a> {
    program: &'a Path,
    plan: &'a Plan,
    run: &'a Planned,
    index: usize,
    events: &'a Sender<(usize, Event)>,
}

impl Child<'_> {
    fn tell(&self, event: Event) {
        // The receiver outlives every sender.
        let _ = self.events.send((self.index, event));
    }

    fn carry_out(&self, slot: &Slot, training: f64, lifeline: &PipeReader) -> Result<ExitStatus> {
        let path = self.run.folder.join(LOG);
        let log = fs::create_dir_all(&self.run.folder)
            .and_then(|()| File::options().create(true).append(true).open(&path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let mut child = Command::new(self.program)
            .args(task::arguments(self.plan, self.run)?)
            .args([
                format!("--device={}", slot.device),
                format!("--threads={}", slot.threads),
                format!("--watched={training}"),
            ])
            .stdin(lifeline.try_clone()?)
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .context("cannot start flatlab again")?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let shares = lines.map_while(Result::ok).filter_map(|line| line.parse().ok());
        shares.for_each(|share| self.tell(Event::Reached(share)));
        Ok(child.wait()?)
    }
}

/// How a run ended. If its process died without a word, this records that in its folder.
fn outcome(run: &Planned, status: Result<ExitStatus>) -> String {
    let stored = StoredRun::read(&run.folder).ok().flatten();
    if let Some(epoch) = stored.as_ref().and_then(|it| it.diverged_in) {
        return format!("diverged in epoch {epoch}");
    }
    let told = ArmFile::read(&run.folder).ok().flatten().and_then(|it| it.error);
    let error = match (status, stored.and_then(|it| it.epochs.last()?.test_accuracy)) {
        (Ok(status), Some(accuracy)) if status.success() => {
            let damage = run.folder.join(DAMAGED).exists();
            let damage = damage.then(|| format!(", after a damaged checkpoint (see its {LOG})"));
            return format!("test accuracy {}{}", percent(accuracy), damage.unwrap_or_default());
        }
        (Ok(status), _) if status.code() == Some(INTERRUPTED.into()) => return "stopped".into(),
        (Ok(status), _) => {
            told.unwrap_or(format!("its process ended with {status}; see {LOG} in its folder"))
        }
        (Err(error), _) => format!("{error:#}"),
    };
    let mut file = ArmFile::new(&run.arm, &run.family);
    file.error = Some(error.clone());
    // Where even this cannot be written, the tables show the run as unfinished.
    let _ = task::record_unmeasured(&run.folder, &file);
    format!("failed: {error}")
}
