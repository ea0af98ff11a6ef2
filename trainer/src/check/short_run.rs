//! A few epochs of real training, which must learn something.

use anyhow::Result;
use flatlab_results::stored::metrics::EpochMetrics;
use flatlab_shared::setting::Declared;
use serde::Serialize;

use crate::bench::Plan;
use crate::device::Compute;
use crate::interrupt::Interrupted;
use crate::run::{self, RunSettings};

/// How a short run ended.
#[derive(Serialize)]
pub struct ShortRun {
    /// The size of its training split.
    pub images: usize,
    /// The test accuracy that it must pass: three times that of guessing, and at most 75%.
    pub accuracy_needed: f64,
    /// Whether it did.
    pub passed: bool,
    /// Its last figures, unless it failed.
    pub last_epoch: Option<EpochMetrics>,
    /// A run that fails is a finding, which must not cost the rest of the report.
    pub error: Option<String>,
}

impl ShortRun {
    /// Its length.
    pub const EPOCHS: usize = 3;

    /// Trains on so many `images` at the size of `plan`, in a temporary folder.
    pub(super) fn train(
        settings: RunSettings,
        images: usize,
        plan: &Plan,
        compute: &Compute,
    ) -> Result<Self> {
        let settings = settings.with([
            ("train-limit", images.to_string()),
            ("epochs", Self::EPOCHS.to_string()),
            ("batch-size", plan.batch_size.to_string()),
            ("precision", plan.precision.name().into()),
        ])?;
        let folder = tempfile::tempdir()?;
        let (last_epoch, error) = match run::train(&settings, plan.seed, compute, folder.path()) {
            Ok(last) => (Some(last), None),
            Err(error) if error.is::<Interrupted>() => return Err(Interrupted::unkept(error)),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        let accuracy_needed = (3.0 / plan.architecture.classes as f64).min(0.75);
        let passed =
            last_epoch.as_ref().is_some_and(|last| last.test_accuracy > Some(accuracy_needed));
        Ok(Self { images, accuracy_needed, passed, last_epoch, error })
    }
}
