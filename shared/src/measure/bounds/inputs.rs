//! The assumptions under which the bounds are worked out.

use serde::Serialize;

use crate::dynamics::Risk;
use crate::setting::{Declared, Limit};
use crate::{Result, require, settings};

settings! {
    /// What the bounds need and a model cannot tell.
    #[derive(Clone, Debug, Serialize)]
    pub struct Inputs {
        /// The training algorithm's stability coefficient, which the two stability bounds need
        beta: Option<f64> = None, limit(Limit::NOT_NEGATIVE);
        /// Cut each example's loss off here; those two bounds need this too
        loss_cap: Option<f64> = None, placeholder("NATS"), limit(Limit::POSITIVE);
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

/// β is a difference between capped losses.
fn check_beta(&Inputs { beta, loss_cap, .. }: &Inputs) -> Result<()> {
    let Some((beta, loss_cap)) = beta.zip(loss_cap) else { return Ok(()) };
    require!(beta <= loss_cap, "beta must be from 0 to the loss cap, {loss_cap}, not {beta}");
    Ok(())
}
