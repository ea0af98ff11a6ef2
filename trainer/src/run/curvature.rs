//! Tracking the top Hessian eigenvalue along a run: its flags, and the epochs at which it is due.

use anyhow::Result;
use flatlab_shared::data::Images;
use flatlab_shared::measure::Tracker;
use flatlab_shared::network::Model;
use flatlab_shared::training::Snapshot;
use serde::{Deserialize, Serialize};

use super::Config;
use crate::console;
use crate::device::Compute;
use crate::interrupt::Deferral;

/// The key of the number of examples behind an epoch's eigenvalue.
pub const CURVATURE_EXAMPLES: &str = "curvature_examples";
const USUAL_EXAMPLES: u32 = 512;

/// Flags, and keys of `config.toml`.
#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(rename_all = "kebab-case")]
#[command(next_help_heading = "Curvature")]
pub struct Tracking {
    /// Find the training loss's top Hessian eigenvalue after every Nth epoch, and after the last
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    curvature_every: Option<u32>,
    /// On at most this many training examples [default: 512]
    #[arg(long, value_name = "N", requires = "curvature_every", value_parser = clap::value_parser!(u32).range(2..))]
    curvature_examples: Option<u32>,
}

impl Tracking {
    /// With its default filled in.
    pub(super) fn resolved(self) -> Self {
        let usual = self.curvature_every.map(|_| USUAL_EXAMPLES);
        Self { curvature_examples: self.curvature_examples.or(usual), ..self }
    }

    fn settings(self) -> Option<[usize; 2]> {
        Some([self.curvature_every?, self.curvature_examples?].map(|it| it as usize))
    }

    /// The most work that it adds to so many `epochs` on so many `images`, in images evaluated.
    pub fn cost(self, epochs: usize, images: usize) -> usize {
        self.settings().map_or(0, |[every, examples]| {
            epochs.div_ceil(every) * Tracker::cost(examples.min(images))
        })
    }
}

pub(super) struct Curvature {
    tracker: Tracker,
    every: usize,
    epochs: usize,
}

impl Curvature {
    /// `None` if the run does not track it.
    pub(super) fn of(config: &Config, train: &Images, compute: &Compute) -> Result<Option<Self>> {
        let Some([every, examples]) = config.tracking.settings() else { return Ok(None) };
        let tracker =
            Tracker::new(&config.recipe, train, examples, &config.normalisation, &compute.device)?;
        Ok(Some(Self { tracker, every, epochs: config.recipe.epochs }))
    }

    pub(super) fn is_due(&self, epoch: usize) -> bool {
        (epoch + 1).is_multiple_of(self.every) || epoch + 1 == self.epochs
    }

    /// A Hessian that overflows gives none, and does not end the run.
    pub(super) fn figures(
        &self,
        snapshot: &Snapshot,
        epoch: usize,
        deferral: &Deferral,
    ) -> Result<Vec<(String, f64)>> {
        let model = Model::from_state_dict(snapshot.model.clone())?;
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
