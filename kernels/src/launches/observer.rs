//! Hears of each launch from the runtime.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use cubecl::dry_run::DryRun;
use cubecl::logging::{
    Duration, LaunchObservation, LaunchObserver, ProfileDuration, TimingMethod, TimingRequest,
};

use super::launch::{Clock, Launch, Watch};
use crate::gpu::traffic;

/// Each launch, with its timestamps, which are read only at the end.
type Seen = Vec<(Launch, Option<ProfileDuration>)>;

struct Observer {
    how: Watch,
    thread: ThreadId,
    seen: Mutex<Seen>,
}

impl Observer {
    /// `None` on another thread than the one that is watched.
    fn seen(&self) -> Option<MutexGuard<'_, Seen>> {
        let lock = || self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        (thread::current().id() == self.thread).then(lock)
    }
}

fn time(duration: Duration, method: TimingMethod) -> (f64, Clock) {
    let clock = if method == TimingMethod::Device { Clock::Device } else { Clock::Host };
    (duration.as_secs_f64(), clock)
}

impl LaunchObserver for Observer {
    fn launched(&self, path: &'static str) {
        if let Some(mut seen) = self.seen() {
            // burn may copy an operand between a kernel's first argument and its launch.
            let bytes = Launch::is_own(path).then(traffic::take);
            seen.push((Launch { path, bytes, time: None }, None));
        }
    }

    fn timing(&self) -> TimingRequest {
        if self.how == Watch::Time { TimingRequest::Deferred } else { TimingRequest::None }
    }

    fn profiled(&self, _path: &'static str, profile: ProfileDuration) {
        if let Some((_, pending)) = self.seen().as_mut().and_then(|seen| seen.last_mut()) {
            *pending = Some(profile);
        }
    }

    /// In place of `profiled`, while the runtime keeps a log of its own.
    fn timed(&self, _path: &'static str, duration: Duration, method: TimingMethod) {
        if let Some((launch, _)) = self.seen().as_mut().and_then(|seen| seen.last_mut()) {
            launch.time = Some(time(duration, method));
        }
    }
}

/// Runs `work`, and lists the kernels that it launches from this thread. The runtime has room for
/// one watcher at a time.
pub fn watch<T>(how: Watch, work: impl FnOnce() -> T) -> (T, Vec<Launch>) {
    let observer =
        Arc::new(Observer { how, thread: thread::current().id(), seen: Mutex::default() });
    traffic::set_counting(true);
    let outcome = {
        let _dry_run = (how == Watch::DryRun).then(DryRun::new);
        let _observation = LaunchObservation::new(observer.clone());
        work()
    };
    traffic::set_counting(false);
    let seen = observer.seen().map(|mut seen| std::mem::take(&mut *seen)).unwrap_or_default();
    let resolve = |(launch, pending): (Launch, Option<ProfileDuration>)| {
        let read = pending.and_then(|profile| {
            let method = profile.timing_method();
            pollster::block_on(profile.resolve()).map(|ticks| time(ticks.duration(), method))
        });
        Launch { time: read.or(launch.time), ..launch }
    };
    (outcome, seen.into_iter().map(resolve).collect())
}
