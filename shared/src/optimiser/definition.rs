//! What an optimiser declares: its update, settings and state.

use burn::tensor::Tensor;

use crate::recipe::Recipe;
use crate::step::{Hyperparameter, State};

/// A way to move the weights, given their gradient.
#[derive(Clone, Copy, Debug)]
pub struct Optimiser {
    /// The settings that it declares for itself, beyond those of the [`Recipe`].
    pub hyperparameters: &'static [Hyperparameter],
    /// The names of its buffers in [`Update::state`]. They are its cost.
    pub state: &'static [&'static str],
    /// Returns the new weights.
    pub update: fn(Update<'_>) -> Tensor<1>,
}

impl Optimiser {
    /// How many of its buffers are as large as the weights.
    pub fn copies(&self) -> usize {
        self.state.iter().filter(|name| !State::is_scalar(name)).count()
    }
}

/// What an optimiser is given in one step.
pub struct Update<'a> {
    /// All parameters, as one vector. There is no other handle to them, so they can change in place.
    pub weights: Tensor<1>,
    /// What the method returned.
    pub gradient: Tensor<1>,
    /// The run's settings.
    pub recipe: &'a Recipe,
    /// This step's learning rate.
    pub lr: f64,
    /// The buffers that the optimiser declares.
    pub state: &'a mut State,
    /// In mixed precision, one value: 1 if the step overflowed, and must change nothing.
    pub skip: Option<Tensor<1>>,
}
