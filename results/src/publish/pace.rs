//! Which of a study's runs are done, running and waiting, and how long the rest will take.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flatlab_shared::statistics::median;

use crate::comparison::EPOCHS;
use crate::gather::discovered::DiscoveredRun;
use crate::page::Progress;
use crate::render::words::counted;
use crate::runs::Status;
use crate::stored::layout::{CHECKPOINT, METRICS};

/// How the name of the file opens that a process keeps renewing in a folder while it works there.
const CLAIM: &str = ".flatlab-";
/// A process that has given no sign for this long has gone.
const LAPSE: Duration = Duration::from_secs(60);
/// Until this many epochs have been watched, the runs' own times say more than the clock does.
const TRUSTED_EPOCHS: f64 = 3.0;

/// What one run's folder says of its progress.
#[derive(Clone, Debug, Default)]
pub(super) struct Work {
    folder: PathBuf,
    method: String,
    status: Status,
    /// The training time of each epoch that it has finished.
    seconds: Vec<f64>,
    epochs_left: usize,
}

impl Work {
    pub(super) fn of(it: &DiscoveredRun) -> Self {
        let epochs = it.stored.iter().flat_map(|it| &it.epochs);
        let seconds = Vec::from_iter(epochs.map(|it| it.seconds));
        let planned = it.run.settings.get(EPOCHS).and_then(|it| it.parse::<usize>().ok());
        let planned = planned.filter(|_| it.run.status >= Status::Unfinished).unwrap_or(0);
        let (folder, method, status) = (it.folder.clone(), it.run.method.clone(), it.run.status);
        Self { folder, method, status, epochs_left: planned.saturating_sub(seconds.len()), seconds }
    }

    /// Another program that writes a run makes no claim, and no checkpoint.
    fn is_running(&self) -> bool {
        let is_fresh = |path: &Path| {
            let changed = fs::metadata(path).and_then(|it| it.modified());
            changed.is_ok_and(|it| it.elapsed().unwrap_or_default() < LAPSE)
        };
        let mut entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .any(|it| it.file_name().to_string_lossy().starts_with(CLAIM) && is_fresh(&it.path()))
            || (self.status == Status::Unfinished
                && !self.folder.join(CHECKPOINT).exists()
                && is_fresh(&self.folder.join(METRICS)))
    }
}

/// Holds the training that gets done against the clock, which also counts testing, measuring, and
/// runs that go side by side.
#[derive(Default)]
pub(super) struct Pace {
    /// When the runs were last seen running, and the seconds of training that they had done.
    last: Option<(Instant, f64)>,
    /// The seconds that have been watched, and those of training that were done in them.
    watched: [f64; 2],
}

impl Pace {
    pub(super) fn progress(&mut self, runs: &[Work]) -> Progress {
        self.at(Instant::now(), runs, &Vec::from_iter(runs.iter().map(Work::is_running)))
    }

    fn at(&mut self, now: Instant, runs: &[Work], are_running: &[bool]) -> Progress {
        let done: f64 = runs.iter().flat_map(|it| &it.seconds).sum();
        let running = are_running.iter().filter(|&&it| it).count();
        // After a longer pause, the study may have been stopped meanwhile.
        if let Some((then, before)) = self.last.filter(|it| now - it.0 < 2 * LAPSE && it.1 <= done)
        {
            self.watched[0] += (now - then).as_secs_f64();
            self.watched[1] += done - before;
        }
        self.last = (running > 0).then_some((now, done));

        let work = training_left(runs);
        let seconds = work.filter(|_| running > 0).map(|(left, epoch)| {
            let prior = TRUSTED_EPOCHS * epoch;
            left * (self.watched[0] + prior) / (self.watched[1] + prior * running as f64)
        });
        let is_over = runs.iter().all(|it| it.status < Status::Unfinished);
        let time_left = match seconds.filter(|it| it.is_finite()) {
            Some(seconds) => format!("{} left", roughly(seconds)),
            // A run that a user's own loop logs does not say how long it will be.
            None if running > 0 && runs.iter().all(|it| it.epochs_left == 0) => String::new(),
            None if running > 0 => "time left is known after an epoch".into(),
            None if is_over => String::new(),
            None => "nothing is training now".into(),
        };
        let share = work.map_or(0.0, |(left, _)| done / (done + left).max(f64::MIN_POSITIVE));
        Progress {
            runs: tally(runs, are_running),
            time_left,
            share: if is_over { 1.0 } else { share },
        }
    }
}

/// The seconds of training that remain, and those of a usual epoch. An arm that has not started is
/// taken to be as fast as the others.
fn training_left(runs: &[Work]) -> Option<(f64, f64)> {
    let mut arms = BTreeMap::<&str, Vec<f64>>::new();
    for run in runs.iter().filter(|it| !it.seconds.is_empty()) {
        arms.entry(&run.method).or_default().extend(&run.seconds);
    }
    let arms = BTreeMap::from_iter(arms.into_iter().map(|(arm, seconds)| (arm, median(seconds))));
    let usual = (!arms.is_empty()).then(|| median(arms.values().copied().collect()))?;
    let left =
        |run: &Work| run.epochs_left as f64 * arms.get(run.method.as_str()).unwrap_or(&usual);
    Some((runs.iter().map(left).sum(), usual))
}

/// Such as `3 done, 1 running, 5 waiting, 1 diverged`.
fn tally(runs: &[Work], are_running: &[bool]) -> String {
    const STATES: [&str; 6] = ["done", "running", "waiting", "stopped", "diverged", "failed"];
    let state = |(run, &is_running): (&Work, &bool)| match run.status {
        _ if is_running => "running",
        Status::Finished => "done",
        Status::Pending => "waiting",
        Status::Unfinished => "stopped",
        other => other.name(),
    };
    let count = |name| runs.iter().zip(are_running).filter(|&it| state(it) == name).count();
    let counts = STATES.map(|name| (name, count(name))).into_iter().enumerate();
    let counts = counts.filter(|&(place, (_, count))| !runs.is_empty() && (place < 3 || count > 0));
    Vec::from_iter(counts.map(|(_, (name, count))| format!("{count} {name}"))).join(", ")
}

fn roughly(seconds: f64) -> String {
    let about =
        |unit: f64, name| format!("about {}", counted((seconds / unit).round() as usize, name));
    match seconds {
        ..50.0 => "under a minute".into(),
        ..5400.0 => about(60.0, "minute"),
        ..172_800.0 => about(3600.0, "hour"),
        _ => about(86_400.0, "day"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(method: &str, status: Status, seconds: &[f64], epochs_left: usize) -> Work {
        Work {
            method: method.into(),
            status,
            seconds: seconds.into(),
            epochs_left,
            ..Work::default()
        }
    }

    /// SGD's epochs take 10 s, and SAM's 20 s. One run of SAM has done this many of its 100.
    fn study(epochs: usize) -> [Work; 4] {
        [
            run("sgd", Status::Finished, &[10.0; 100], 0),
            run("sam", Status::Unfinished, &vec![20.0; epochs], 100 - epochs),
            run("sgd", Status::Pending, &[], 100),
            run("sam", Status::Diverged, &[], 0),
        ]
    }

    #[test]
    fn time_left_starts_from_each_arms_epochs_and_then_follows_the_clock() {
        let (mut pace, start, second) =
            (Pace::default(), Instant::now(), [false, true, false, false]);
        let first = pace.at(start, &study(10), &second);
        assert_eq!(first.runs, "1 done, 1 running, 1 waiting, 1 diverged");
        // 90 × 20 s and 100 × 10 s.
        assert_eq!((first.time_left.as_str(), first.share), ("about 47 minutes left", 0.3));

        // Each epoch takes 40 s by the clock, so the 1,200 s that remain will take nearly twice that.
        let at = |epochs: usize| start + Duration::from_secs(40 * (epochs as u64 - 10));
        let last = (11..=90).map(|epochs| pace.at(at(epochs), &study(epochs), &second)).last();
        assert_eq!(last.unwrap().time_left, "about 39 minutes left");
    }

    #[test]
    fn a_study_that_was_stopped_promises_no_time() {
        let found = Pace::default().at(Instant::now(), &study(10), &[false; 4]);
        assert_eq!(found.runs, "1 done, 0 running, 1 waiting, 1 stopped, 1 diverged");
        assert_eq!(found.time_left, "nothing is training now");
    }
}
