//! What `Run` writes with.

use std::path::PathBuf;

use anyhow::{Context, Result};
use flatlab_results::runs::Status;
use flatlab_results::stored::logged::{self, LoggedRun};
use pyo3::prelude::*;
use serde_json::{from_str, from_value};

use crate::call::{detached, tell};

/// Whether a run has finished, and its furthest epoch or step.
type Progress = (bool, Option<u64>);

/// The one writer of a run's folder, until it is closed or dropped.
#[pyclass(module = "flatlab._core")]
pub struct Logger {
    inner: Option<logged::Logger>,
    process: u32,
}

impl Logger {
    fn inner(&mut self) -> Result<&mut logged::Logger> {
        self.inner.as_mut().context("the run is closed")
    }
}

#[pymethods]
impl Logger {
    #[new]
    fn new(
        py: Python<'_>,
        folder: PathBuf,
        identity: &str,
        overwrite: bool,
        note: Py<PyAny>,
    ) -> PyResult<Self> {
        let note = |line: String| tell(&note, &line);
        let inner =
            detached(py, || logged::Logger::open(&folder, from_str(identity)?, overwrite, &note))?;
        Ok(Self { inner: Some(inner), process: std::process::id() })
    }

    fn progress(&mut self, py: Python<'_>) -> PyResult<Progress> {
        let (status, last) = detached(py, || Ok(self.inner()?.progress()))?;
        Ok((status == Status::Finished, last))
    }

    fn log(&mut self, py: Python<'_>, line: &str) -> PyResult<()> {
        detached(py, || self.inner()?.log(from_str(line)?))
    }

    fn add(
        &mut self,
        py: Python<'_>,
        result: &str,
        at: Option<u64>,
        split: Option<&str>,
    ) -> PyResult<()> {
        detached(py, || self.inner()?.add(&from_str(result)?, at, from_value(split.into())?))
    }

    fn close(
        &mut self,
        py: Python<'_>,
        status: Option<&str>,
        error: Option<String>,
    ) -> PyResult<()> {
        let inner = self.inner.take();
        detached(py, || inner.map_or(Ok(()), |it| it.close(from_value(status.into())?, error)))
    }
}

impl Drop for Logger {
    /// A forked process has a copy of this, but the folder stays its parent's.
    fn drop(&mut self) {
        std::mem::forget(self.inner.take_if(|_| self.process != std::process::id()));
    }
}

/// That of the run in `folder`, if there is one, for a process that does not write it.
#[pyfunction]
pub fn progress_of(py: Python<'_>, folder: PathBuf) -> PyResult<Option<Progress>> {
    let run = detached(py, || LoggedRun::read(&folder))?;
    Ok(run.map(|it| (it.about.status == Status::Finished, it.journal.last())))
}
