//! Runs Rust without the GIL, and turns whatever goes wrong into an ordinary exception.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Error, Result};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// How soon Ctrl-C is noticed.
const GLANCE: Duration = Duration::from_millis(100);

fn exception(error: &Error) -> PyErr {
    let text = format!("{error:#}");
    if error.is::<flatlab_shared::Error>() || error.is::<serde_json::Error>() {
        PyValueError::new_err(text)
    } else if error.is::<io::Error>() {
        PyOSError::new_err(text)
    } else {
        PyRuntimeError::new_err(text)
    }
}

fn caught<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    let fault =
        |_| PyRuntimeError::new_err("flatlab met a fault of its own, which stderr describes");
    catch_unwind(AssertUnwindSafe(work)).map_err(fault)?.map_err(|it| exception(&it))
}

/// For `work` that keeps to one thread.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(|| caught(work))
}

/// For `work` that may use rayon. It gets threads of its own, since a forked process would wait for
/// ever on those of its parent.
pub fn parallel<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    detached(py, || in_pool(work))
}

fn in_pool<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    rayon::ThreadPoolBuilder::new().build()?.install(work)
}

/// The same for `work` that tells how much more it has done. Python's `advance` hears of that, and Ctrl-C
/// ends it when it next tells.
pub fn watched<T: Send>(
    py: Python<'_>,
    advance: &Py<PyAny>,
    work: impl FnOnce(&mut dyn FnMut(usize)) -> Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        thread::scope(|scope| {
            let (sender, amounts) = mpsc::channel();
            let worker = scope.spawn(move || {
                // Unlike a panic, this prints nothing.
                let mut tell =
                    |done| sender.send(done).unwrap_or_else(|_| resume_unwind(Box::new(())));
                caught(|| in_pool(|| work(&mut tell)))
            });
            loop {
                let done = match amounts.recv_timeout(GLANCE) {
                    Err(RecvTimeoutError::Disconnected) => break,
                    first => first.unwrap_or(0) + amounts.try_iter().sum::<usize>(),
                };
                Python::attach(|py| {
                    py.check_signals().and_then(|()| advance.call1(py, (done,)).map(drop))
                })?;
            }
            worker.join().unwrap_or_else(|cause| resume_unwind(cause))
        })
    })
}

/// Passes `line` to a Python function that prints or warns.
pub fn tell(note: &Py<PyAny>, line: &str) {
    Python::attach(|py| {
        if let Err(error) = note.call1(py, (line,)) {
            error.write_unraisable(py, None);
        }
    });
}
