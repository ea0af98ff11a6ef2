//! How measures are taken.

use serde::{Deserialize, Serialize};

use crate::{Result, require};

/// The settings of all measures. The defaults are the FSFP paper's, where it has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
