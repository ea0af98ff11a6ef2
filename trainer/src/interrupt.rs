//! Ctrl-C and SIGTERM. They end the process at once, unless there is work to save first.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::failure::INTERRUPTED;

static NOTHING_TO_SAVE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));
static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn install() -> Result<()> {
    let status = i32::from(INTERRUPTED);
    // Handlers run in this order, so only a second Ctrl-C finds the request already made. SIGTERM
    // is left out of that: schedulers and `timeout` send it more than once.
    flag::register_conditional_shutdown(SIGINT, status, REQUESTED.clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, status, NOTHING_TO_SAVE.clone())?;
        flag::register(signal, REQUESTED.clone())?;
    }
    Ok(())
}

/// While this lives, a signal is only noted, and its holder must look for it.
pub struct Deferral(());

impl Deferral {
    pub fn begin() -> Self {
        NOTHING_TO_SAVE.store(false, SeqCst);
        Self(())
    }

    pub fn requested(&self) -> bool {
        REQUESTED.load(SeqCst)
    }
}

impl Drop for Deferral {
    fn drop(&mut self) {
        NOTHING_TO_SAVE.store(true, SeqCst);
    }
}
