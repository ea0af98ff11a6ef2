//! How measures are taken.

use serde::{Deserialize, Serialize};

use crate::setting::{Declared, Limit};
use crate::settings;

settings! {
    /// The settings of all measures. The defaults are the FSFP paper's, where it has them.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Settings {
        /// Random perturbations; for the Hessian, probes of its trace
        samples: usize = 50, count(1, 100_000);
        /// The size of a perturbation
        radius: f64 = 0.01, limit(RADIUS);
        /// Hessian: the most Lanczos iterations; the spectrum's top ten may take four times as many
        iterations: usize = 50, count(1, 500);
        /// Slices and paths: points along each axis, an odd number
        points: usize = 21, placeholder("N"), limit(POINTS);
        /// Slices: how far each way, in units of each filter's norm
        span: f64 = 1.0, limit(SPAN);
        /// Fixes every draw
        seed: u64 = 0, without_flag();
    }
}

settings! {
    /// Those that bear on single figures, and not only on pictures.
    #[derive(Clone, Debug)]
    pub struct FigureSettings {}
    with {
        /// With the rest at their defaults.
        all: Settings, except ["points", "span"];
    }
}

const RADIUS: Limit = Limit::Rule(|it| (0.0..=1e30).contains(&it), "must be from 0 to 1e30");
/// Odd, so that one point is the model itself.
const POINTS: Limit = Limit::Rule(
    |it| (3.0..=201.0).contains(&it) && it % 2.0 == 1.0,
    "must be odd and from 3 to 201",
);
const SPAN: Limit = Limit::Rule(|it| (1e-30..=1e30).contains(&it), "must be from 1e-30 to 1e30");
