//! The assumptions under which the bounds are worked out.

use serde::Serialize;

use crate::dynamics::Risk;
use crate::measure::settings::Settings;
use crate::{Result, require};

/// What the bounds need and a model cannot tell.
#[derive(Clone, Debug, Serialize)]
pub struct Inputs {
    /// The training algorithm's stability coefficient β. At 0 its bounds are at their very best.
    pub beta: f64,
    /// The cross-entropy has no largest value, so each example's is cut off at this.
    pub loss_cap: f64,
    /// The chance δ that a bound fails.
    pub delta: f64,
    /// The standard deviation of the prior and the posterior, on every weight.
    pub radius: f64,
    /// Draws from the posterior.
    pub samples: usize,
    /// How many examples the model was trained on, if that is more than are measured.
    pub trained_on: Option<usize>,
    /// Fixes those draws.
    pub seed: u64,
}

impl Inputs {
    /// The defaults. The cap is the loss of guessing among that many classes.
    pub fn new(classes: usize) -> Self {
        let loss_cap = Risk::usual_cap(classes);
        Self {
            beta: 0.0,
            loss_cap,
            delta: Risk::DELTA,
            radius: 0.01,
            samples: 5,
            trained_on: None,
            seed: 0,
        }
    }

    /// Refuses an input that makes no sense, by name.
    pub fn check(&self) -> Result<()> {
        let Self { beta, loss_cap, delta, radius, samples, .. } = *self;
        for (name, value) in [("loss-cap", loss_cap), ("radius", radius)] {
            require!(
                value > 0.0 && value.is_finite(),
                "{name} must be a finite number above 0, not {value}"
            );
        }
        require!(
            (0.0..=loss_cap).contains(&beta),
            "beta must be from 0 to the loss cap, {loss_cap}, not {beta}"
        );
        require!(delta > 0.0 && delta < 1.0, "delta must be between 0 and 1, not {delta}");
        Settings { samples, ..Default::default() }.check()
    }
}
