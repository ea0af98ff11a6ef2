//! Taking a folder, keeping it, and letting it go.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::claim::{Claim, random};
use crate::refusal::{refusal, refuse};

/// A claim from another machine lapses once it has been watched for this long without a change.
/// No two machines' clocks are compared.
const LAPSE: Duration = Duration::from_secs(60);
const RENEWALS_PER_LAPSE: u32 = 12;

/// The error of a process that no longer holds its folder.
#[derive(Debug, thiserror::Error)]
#[error("{0} was taken over by another process, or removed, so this one writes no more")]
pub struct TakenOver(String);

/// A folder that this process holds until this is dropped.
pub struct Lock {
    claim: Claim,
    /// Innermost first. They go again if nothing was put into them.
    made_folders: Vec<PathBuf>,
    /// The thread that renews the claim until the sender goes.
    renewer: Option<(Sender<()>, JoinHandle<()>)>,
}

/// Waits for the turn to write into `folder`, which is created if need be. `note` is told of a wait.
pub fn take_turn(folder: &Path, note: &dyn Fn(String)) -> Result<Lock> {
    let mut is_told = false;
    Lock::take(folder, "turn", LAPSE, note, |holder| {
        if !std::mem::replace(&mut is_told, true) {
            note(format!("waiting for {holder}, which is using {}", folder.display()));
        }
        Ok(())
    })
}

impl Lock {
    /// Holds a run's `folder`, which is created if need be. It is refused if another process does.
    /// `place` is the user's word for the folder, and `note` is told of a wait.
    pub fn on_run(folder: &Path, place: &str, note: &dyn Fn(String)) -> Result<Self> {
        Self::take(folder, "run", LAPSE, note, |holder| {
            refuse!(
                "{} is in use: {holder} is running there\n  Wait for it, stop it, or choose another {place}.",
                folder.display()
            )
        })
    }

    /// Tries until no other claim is left, or until `on_held` fails, which is told of a live holder.
    pub(super) fn take(
        folder: &Path,
        purpose: &str,
        lapse: Duration,
        note: &dyn Fn(String),
        mut on_held: impl FnMut(&str) -> Result<()>,
    ) -> Result<Self> {
        let cannot_write = |cause: io::Error| {
            let text = format!("cannot write to {}: {cause}", folder.display());
            let is_full = matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
            if is_full { anyhow!(text) } else { refusal(text) }
        };
        let absolute = std::path::absolute(folder).map_err(cannot_write)?;
        let made_folders = absolute.ancestors().take_while(|it| !it.exists());
        let made_folders = made_folders.map(PathBuf::from).collect();
        let mut watch = Watch { lapse, note, seen: BTreeMap::new() };
        for attempt in 1.. {
            fs::create_dir_all(folder).map_err(cannot_write)?;
            match Self::attempt(folder, purpose, &mut watch) {
                Ok(Attempt::Won(claim)) => return Ok(Self::keep(claim, made_folders, lapse)),
                Ok(Attempt::HeldBy(holder)) => on_held(&holder)?,
                Ok(Attempt::Undecided) => {}
                // Its last holder has removed the folder, as it was empty.
                Err(cause) if cause.kind() == ErrorKind::NotFound && !folder.exists() => {}
                Err(cause) => return Err(cannot_write(cause)),
            }
            // At random, so that two processes do not meet for ever.
            let longest = (Duration::from_millis(10) * attempt).min(lapse / 60);
            thread::sleep(longest.mul_f64(random() as f64 / u64::MAX as f64));
        }
        unreachable!("the attempts have no end")
    }

    fn attempt(folder: &Path, purpose: &str, watch: &mut Watch<'_>) -> io::Result<Attempt> {
        for rival in Claim::all_in(folder, purpose)? {
            match rival.is_alive().or_else(|| watch.is_renewed(&rival, folder)) {
                Some(true) => return Ok(Attempt::HeldBy(holder(&rival.text()))),
                Some(false) => match fs::remove_file(&rival.0) {
                    Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
                    _ => {}
                },
                None => return Ok(Attempt::Undecided),
            }
        }
        // Of two that claim at once, at least one sees the other, and withdraws.
        let own = Claim::make(folder, purpose)?;
        let all = Claim::all_in(folder, purpose).inspect_err(|_| own.remove())?;
        if all.iter().all(|claim| *claim == own) {
            return Ok(Attempt::Won(own));
        }
        own.remove();
        Ok(Attempt::Undecided)
    }

    fn keep(claim: Claim, made_folders: Vec<PathBuf>, lapse: Duration) -> Self {
        let ((sender, stop), renewed) = (mpsc::channel(), claim.clone());
        let thread = thread::spawn(move || {
            while stop.recv_timeout(lapse / RENEWALS_PER_LAPSE) == Err(RecvTimeoutError::Timeout) {
                // `check` reports a failure that lasts.
                let _ = renewed.renew();
            }
        });
        Self { claim, made_folders, renewer: Some((sender, thread)) }
    }

    /// Fails if the folder was taken over, as it may be while this process is suspended. A holder
    /// asks before each write.
    pub fn check(&self) -> Result<()> {
        let folder = self.claim.0.parent().expect("a claim is in a folder").display();
        match self.claim.renew() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Err(TakenOver(folder.to_string()).into())
            }
            renewed => renewed.with_context(|| format!("cannot write to {folder}")),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.renewer.take() {
            drop(sender);
            let _ = thread.join();
        }
        self.claim.remove();
        let _ = self.made_folders.iter().try_for_each(fs::remove_dir);
    }
}

enum Attempt {
    Won(Claim),
    HeldBy(String),
    Undecided,
}

fn holder(text: &str) -> String {
    text.lines().next().unwrap_or("another process").into()
}

/// What claims from other machines held when they last changed, and when that was seen.
struct Watch<'a> {
    lapse: Duration,
    note: &'a dyn Fn(String),
    seen: BTreeMap<Claim, (String, Instant)>,
}

impl Watch<'_> {
    /// `None` until `claim` has changed or lapsed.
    fn is_renewed(&mut self, claim: &Claim, folder: &Path) -> Option<bool> {
        let text = claim.text();
        match self.seen.get(claim) {
            Some((old, since)) if *old == text => (since.elapsed() > self.lapse).then_some(false),
            earlier => {
                let is_known = earlier.is_some();
                if !is_known {
                    (self.note)(format!(
                        "waiting up to {} s to see whether {} is still using {}",
                        self.lapse.as_secs(),
                        holder(&text),
                        folder.display()
                    ));
                }
                self.seen.insert(claim.clone(), (text, Instant::now()));
                is_known.then_some(true)
            }
        }
    }
}
