//! Watches the kernels that a GPU is given: their names, their bytes and their times.

mod launch;
#[cfg(feature = "gpu")]
mod observer;

pub use launch::{Clock, Launch, Watch};
#[cfg(feature = "gpu")]
pub use observer::watch;

/// Runs `work`, which in this build launches nothing.
#[cfg(not(feature = "gpu"))]
pub fn watch<T>(_how: Watch, work: impl FnOnce() -> T) -> (T, Vec<Launch>) {
    (work(), Vec::new())
}
