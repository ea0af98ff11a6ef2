//! Tracking the top Hessian eigenvalue along a run.

use anyhow::Result;
use flatlab_results::stored::config::Config;
use flatlab_results::stored::metrics::CURVATURE_EXAMPLES;
use flatlab_shared::data::Images;
use flatlab_shared::measure::Tracker;
use flatlab_shared::training::Snapshot;

use crate::console;
use crate::device::Compute;
use crate::interrupt::Deferral;

pub(super) struct Curvature {
    tracker: Tracker,
}

impl Curvature {
    /// `None` if the run does not track it.
    pub(super) fn of(config: &Config, train: &Images, compute: &Compute) -> Result<Option<Self>> {
        let Some(examples) = config.tracking.curvature_examples() else { return Ok(None) };
        let tracker =
            Tracker::new(&config.recipe, train, examples, &config.normalisation, &compute.device)?;
        Ok(Some(Self { tracker }))
    }

    /// A Hessian that overflows gives none, and does not end the run.
    pub(super) fn figures(
        &self,
        snapshot: &Snapshot,
        epoch: usize,
        deferral: &Deferral,
    ) -> Result<Vec<(String, f64)>> {
        let model = snapshot.to_model()?;
        match pollster::block_on(self.tracker.take(&model, epoch, &|| deferral.requested())) {
            Ok(figures) => {
                let all = figures
                    .into_iter()
                    .chain([(CURVATURE_EXAMPLES, self.tracker.examples() as f64)]);
                Ok(all.map(|(name, value)| (name.into(), value)).collect())
            }
            Err(flatlab_shared::Error::Invalid(cause)) => {
                console::note(format!("warning: epoch {epoch} has no curvature: {cause}"));
                Ok(Vec::new())
            }
            Err(cause) => Err(cause.into()),
        }
    }
}
