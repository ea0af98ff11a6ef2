//! Ctrl-C and SIGTERM. They end the process at once, unless there is work to save first.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use anyhow::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::console;

/// The exit status of a process that a signal stopped.
pub const INTERRUPTED: u8 = 130;

static NOTHING_TO_SAVE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Ctrl-C or SIGTERM; the text says what was kept.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

impl Interrupted {
    /// `error`, from work in a temporary folder, where an interruption saves nothing.
    pub fn unkept(error: Error) -> Error {
        if error.is::<Self>() { Self("nothing was kept".into()).into() } else { error }
    }
}

/// Takes over both signals for this process. Without this, they end it at once and save nothing.
pub fn install() -> Result<()> {
    let (status, insisting) = (i32::from(INTERRUPTED), Arc::new(AtomicBool::new(false)));
    flag::register_conditional_shutdown(SIGINT, status, insisting.clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, status, NOTHING_TO_SAVE.clone())?;
        flag::register(signal, REQUESTED.clone())?;
    }
    // `timeout` and schedulers send one signal twice over, so only a later Ctrl-C is a second one.
    thread::spawn(move || {
        while !REQUESTED.load(SeqCst) {
            thread::sleep(Duration::from_millis(100));
        }
        thread::sleep(Duration::from_millis(500));
        insisting.store(true, SeqCst);
        console::note("\nfinishing this step and saving; Ctrl-C again quits without saving");
    });
    Ok(())
}

/// Treats the end of stdin as SIGTERM. A parent that holds the other end thus stops this process
/// by closing it, or by dying.
pub fn when_stdin_closes() {
    thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        signal_hook::low_level::raise(SIGTERM)
    });
}

/// While this lives, a signal is only noted, and its holder must look for it.
pub struct Deferral(());

impl Deferral {
    /// Starts to defer.
    pub fn begin() -> Self {
        NOTHING_TO_SAVE.store(false, SeqCst);
        Self(())
    }

    /// Whether a signal has come.
    pub fn requested(&self) -> bool {
        REQUESTED.load(SeqCst)
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        NOTHING_TO_SAVE.store(true, SeqCst);
    }
}
