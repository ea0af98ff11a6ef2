//! How logits are probed.

use crate::recipe::{MAX_TRIALS, Recipe};
use crate::setting::{Declared, Limit};
use crate::settings;

settings! {
    /// How to probe. The defaults are training's.
    #[derive(Clone, Debug)]
    pub struct Settings {
        /// The standard deviation of the noise on the logits
        noise: f64 = Recipe::default().noise, limit(Limit::NOT_NEGATIVE);
        /// Noise draws for each batch
        trials: usize = Recipe::default().trials, count(1, MAX_TRIALS);
        /// Rows in each batch; R_flat depends on it
        batch_size: usize = Recipe::default().batch_size, placeholder("N"), limit(SOME);
        /// Batch `b` gets the draws of step `b` in a training run with this seed
        seed: u64 = 0, without_flag();
    }
}

const SOME: Limit = Limit::Rule(|it| it >= 1.0, "must be 1 or more");
