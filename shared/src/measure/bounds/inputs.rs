//! The assumptions under which the bounds are worked out.

use serde::Serialize;

use crate::dynamics::Risk;
use crate::setting::{Declared, Limit};
use crate::{Result, require, settings};

settings! {
    /// What the bounds need and a model cannot tell.
    #[derive(Clone, Debug, Serialize)]
    pub struct Inputs {
        /// The training algorithm's stability coefficient [default: 0, the best that it could be]
        beta: f64 = 0.0;
        /// Cut each example's loss off here [default: the loss of guessing, ln(classes)]
        loss_cap: f64 = Risk::usual_cap(2), placeholder("NATS"), limit(Limit::POSITIVE);
        /// The chance that a bound may fail
        delta: f64 = Risk::DELTA, limit(CHANCE);
        /// The standard deviation of the prior and the posterior, on every weight
        radius: f64 = 0.01, limit(Limit::POSITIVE);
        /// Draws from the posterior
        samples: usize = 5, count(1, 100_000);
        /// How many examples the model was trained on, if that is more than are measured
        trained_on: Option<usize> = None, without_flag();
        /// Fixes the draws
        seed: u64 = 0, without_flag();
    }
    checked by check_beta;
}

const CHANCE: Limit = Limit::Rule(|it| it > 0.0 && it < 1.0, "must be between 0 and 1");

impl Inputs {
    /// The defaults for data with that many classes.
    pub fn new(classes: usize) -> Self {
        Self { loss_cap: Risk::usual_cap(classes), ..Self::default() }
    }
}

/// β is a difference between capped losses.
fn check_beta(&Inputs { beta, loss_cap, .. }: &Inputs) -> Result<()> {
    require!(
        (0.0..=loss_cap).contains(&beta),
        "beta must be from 0 to the loss cap, {loss_cap}, not {beta}"
    );
    Ok(())
}
