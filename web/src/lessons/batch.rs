//! Algorithm 1's working, on the batch that an FSFP run is about to train on.

use serde::{Deserialize, Serialize};

/// How long it trains.
pub(crate) const STEPS: u32 = 4000;

/// The settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// ε.
    pub noise: f64,
    /// λ.
    pub lambda: f64,
    /// The steps taken before the first frame. Each frame takes one more.
    pub trained: u32,
    /// Fixes the points, the training and the noise.
    pub seed: u32,
}

/// One step's working. Each table has a row for each example and a column for each class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// Counted from 0.
    pub step: u32,
    /// Each example's class.
    pub labels: Vec<u32>,
    /// The network's outputs.
    pub logits: Vec<Vec<f64>>,
    /// Their softmax.
    pub probabilities: Vec<Vec<f64>>,
    /// For each trial, which examples changed their top class.
    pub flipped: Vec<Vec<bool>>,
    /// How many did.
    pub flips: Vec<usize>,
    /// The trial with the fewest.
    pub selected_trial: usize,
    /// For each class, the mean product of that trial's noise and the probability.
    pub correlations: Vec<f64>,
    /// The class where that is largest in size.
    pub worst_class: usize,
    /// That size.
    pub r_flat: f64,
    /// −λ ∂R_flat/∂logits: where this is positive, the penalty raises the logit.
    pub push: Vec<Vec<f64>>,
    /// The norm of that, over the norm of the cross-entropy's gradient.
    pub gradient_ratio: f64,
}
