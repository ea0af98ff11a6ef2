//! Progress with time left: a bar on a terminal, occasional plain lines elsewhere.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use flatlab_results::publish::Observer;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::console;

const PLAIN_LINE_INTERVAL: Duration = Duration::from_secs(30);

/// The part of the whole job that the progress under way stands for, if another process is watching.
static RELAYED: Mutex<Option<Range<f64>>> = Mutex::new(None);

/// From now on, progress also goes to stdout: lines with a share of the whole job, within `part`.
pub fn relay(part: Range<f64>) {
    *RELAYED.lock().expect("no holder panics") = Some(part);
}

/// One task's progress. Dropping it clears the bar.
pub struct Progress {
    bar: ProgressBar,
    total: u64,
    label: String,
    /// When and where the first piece of work ended. The pace is measured from there, because that
    /// piece may include compiling a GPU's kernels.
    paced_from: Option<(Instant, u64)>,
    last_line: Instant,
}

impl Progress {
    /// `done` and `total` are in any unit that is roughly proportional to time.
    pub fn new(label: impl Into<String>, done: u64, total: u64) -> Self {
        let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}% {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(total).with_style(style).with_position(done);
        let mut progress =
            Self { bar, total, label: String::new(), paced_from: None, last_line: Instant::now() };
        progress.set_label(label);
        progress
    }

    pub(crate) fn set_label(&mut self, label: impl Into<String>) {
        self.label = label.into();
        self.bar.set_prefix(self.label.clone());
    }

    pub(crate) fn done(&self) -> u64 {
        self.bar.position()
    }

    /// Takes off the total some work that turned out not to be needed.
    pub fn shorten(&mut self, work: u64) {
        self.total -= work;
        self.bar.set_length(self.total);
    }

    /// Counts so much more `work` as done.
    pub fn advance(&mut self, work: u64) {
        self.bar.inc(work);
        let done = self.bar.position();
        if let Some(part) = &*RELAYED.lock().expect("no holder panics") {
            let share = part.start + (part.end - part.start) * done as f64 / self.total as f64;
            // The watcher may have gone.
            let _ = writeln!(io::stdout(), "{share}");
        }
        self.paced_from.get_or_insert((Instant::now(), done));
        let Some(time_left) = self.time_left() else { return };
        if self.bar.is_hidden() && self.last_line.elapsed() >= PLAIN_LINE_INTERVAL {
            self.line(format!("{}: {}% done, {time_left}", self.label, 100 * done / self.total));
        }
        self.bar.set_message(time_left);
    }

    /// Such as "5 minutes left", once there is a pace and until the end.
    pub fn time_left(&self) -> Option<String> {
        let ((start, from), done) = (self.paced_from?, self.bar.position());
        (from < done && done < self.total).then(|| {
            let left = start.elapsed().mul_f64((self.total - done) as f64 / (done - from) as f64);
            format!("{} left", HumanDuration(left))
        })
    }

    /// Prints a line that stays, above the bar.
    pub fn line(&mut self, line: String) {
        self.bar.suspend(|| console::note(line));
        self.last_line = Instant::now();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Shows the work on a page as notes and a progress bar.
pub struct Stderr;

impl Observer for Stderr {
    fn note(&self, line: &str) {
        console::note(line);
    }

    fn progress(&self, label: &str, total: u64) -> Box<dyn FnMut(u64)> {
        let mut progress = Progress::new(label, 0, total);
        Box::new(move |work| progress.advance(work))
    }
}
