//! Measures of a trained model: its sharpness, curvature and flips, and the bounds on its gap.
//!
//! All are taken in evaluation mode and in f32, on copies of the weights. To add one, write a file
//! like `adaptive.rs` and name it in [`MEASURES`].

mod adaptive;
pub mod bounds;
mod flips;
mod hessian;
mod lanczos;
mod landscape;
mod outcome;
mod random;
mod rescale;
pub(crate) mod slice;
#[cfg(test)]
mod tests;
mod tracking;
pub(crate) mod vector;

use std::pin::Pin;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use landscape::Landscape;
pub use outcome::{Curvature, Flips, Outcome, Sharpness, Slice};
pub use rescale::Rescaling;
#[doc(hidden)]
pub use tracking::Tracker;

use crate::error::{find_by_name, require};
use crate::{Error, Result};

const MEASURES: &[Measure] = &[
    random::ABSOLUTE,
    random::NORMALIZED,
    adaptive::ADAPTIVE,
    hessian::HESSIAN,
    slice::SLICE,
    slice::SURFACE,
    flips::FLIPS,
];

/// The settings of all measures. The defaults are the FSFP paper's, where it has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// Random draws: perturbations, or probes of the trace.
    pub samples: usize,
    /// The size of a perturbation.
    pub radius: f64,
    /// The most Lanczos iterations.
    pub iterations: usize,
    /// Points along each axis of a slice; odd, so that one is the model itself.
    pub points: usize,
    /// How far a slice reaches each way, in units of each filter's norm.
    pub span: f64,
    /// Fixes every draw.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { samples: 50, radius: 0.01, iterations: 50, points: 21, span: 1.0, seed: 0 }
    }
}

impl Settings {
    /// Refuses a setting that makes no sense, by name.
    pub fn check(&self) -> Result<()> {
        for (name, value, most) in
            [("samples", self.samples, 100_000), ("iterations", self.iterations, 500)]
        {
            require!((1..=most).contains(&value), "{name} must be from 1 to {most}, not {value}");
        }
        require!(
            (3..=201).contains(&self.points) && self.points % 2 == 1,
            "points must be odd and from 3 to 201, not {}",
            self.points
        );
        require!(
            (0.0..=1e30).contains(&self.radius),
            "radius must be from 0 to 1e30, not {:?}",
            self.radius
        );
        require!(
            (1e-30..=1e30).contains(&self.span),
            "span must be from 1e-30 to 1e30, not {:?}",
            self.span
        );
        Ok(())
    }
}

type Pending<'a> = Pin<Box<dyn Future<Output = Result<Outcome>> + 'a>>;

/// Something to measure.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    name: &'static str,
    /// The settings that it reads.
    settings: &'static [&'static str],
    cost: fn(&Settings) -> usize,
    take: for<'a> fn(&'a Landscape<'a>, &'a Settings) -> Pending<'a>,
}

impl Measure {
    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The names of the settings on which its outcome depends.
    pub fn settings(self) -> &'static [&'static str] {
        self.settings
    }

    /// The most work that it reports, in evaluations of the whole split.
    pub fn cost(self, settings: &Settings) -> usize {
        (self.cost)(settings)
    }

    /// Takes it.
    pub async fn take(self, landscape: &Landscape<'_>, settings: &Settings) -> Result<Outcome> {
        settings.check()?;
        (self.take)(landscape, settings).await
    }
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("measure", &name.to_lowercase().replace("ised", "ized"), MEASURES, Self::name)
    }
}
