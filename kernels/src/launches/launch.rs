//! What is known of one launch.

use serde::Serialize;

/// What happens to the launches that are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// They run as usual.
    Run,
    /// Each is submitted alone, and timed.
    Time,
    /// They are compiled and never run, on any thread, so what they should write is left undefined.
    DryRun,
}

/// Where a time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clock {
    /// Timestamps that the device wrote.
    Device,
    /// The host's clock around a wait, where the device writes none. It includes the round trip.
    Host,
}

/// One launch of a kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel's type, with its path.
    pub(super) path: &'static str,
    /// The bytes that it must read and write, each counted once however often it is fetched.
    /// burn's own kernels do not tell.
    pub bytes: Option<u64>,
    /// Its seconds, if it was timed.
    pub time: Option<(f64, Clock)>,
}

impl Launch {
    pub(super) fn is_own(path: &str) -> bool {
        path.starts_with(env!("CARGO_CRATE_NAME"))
    }

    /// The kernel's function, after `burn::` unless it is one of this crate's.
    pub fn name(&self) -> String {
        // cubecl makes a module of the function, and a type within that.
        let path = self.path.split('<').next().unwrap_or(self.path);
        let function = path.rsplit("::").nth(1).unwrap_or(path);
        format!("{}{function}", if Self::is_own(path) { "" } else { "burn::" })
    }
}
