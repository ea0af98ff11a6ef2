//! What a method declares: its gradient, settings, cost and state.

use burn::tensor::Tensor;

use crate::recipe::Recipe;
use crate::step::{Hyperparameter, Step};

/// A way to train: a function from a step to the gradient to descend, without weight decay.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    name: &'static str,
    settings: &'static [&'static str],
    hyperparameters: &'static [Hyperparameter],
    defaults: fn(&mut Recipe, usize),
    passes: usize,
    state: &'static [&'static str],
    pub(crate) gradient: fn(&mut Step<'_>) -> Tensor<1>,
}

impl Method {
    /// A method that costs one pass and keeps no state. It reads those `settings` of the
    /// [`Recipe`] that belong to methods, such as `rho`.
    pub const fn new(
        name: &'static str,
        settings: &'static [&'static str],
        gradient: fn(&mut Step<'_>) -> Tensor<1>,
    ) -> Self {
        let (hyperparameters, state): (&[Hyperparameter], &[&str]) = (&[], &[]);
        Self { name, settings, hyperparameters, defaults: |_, _| {}, passes: 1, state, gradient }
    }

    /// With settings of its own.
    pub const fn with_hyperparameters(self, hyperparameters: &'static [Hyperparameter]) -> Self {
        Self { hyperparameters, ..self }
    }

    /// With other defaults than the recipe's, which may depend on the number of classes.
    pub const fn with_defaults(self, defaults: fn(&mut Recipe, usize)) -> Self {
        Self { defaults, ..self }
    }

    /// At the cost of that many passes, forward and backward, in each step.
    pub const fn with_passes(self, passes: usize) -> Self {
        Self { passes, ..self }
    }

    /// With buffers of these names in [`Step::state`].
    pub const fn with_state(self, state: &'static [&'static str]) -> Self {
        Self { state, ..self }
    }

    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The names of the recipe's settings that this method reads and some others ignore.
    pub fn settings(self) -> &'static [&'static str] {
        self.settings
    }

    /// The settings that it declares for itself.
    pub fn hyperparameters(self) -> &'static [Hyperparameter] {
        self.hyperparameters
    }

    /// Whether `setting` is among its [settings](Self::settings) or its hyperparameters.
    pub fn reads(self, setting: &str) -> bool {
        self.settings.contains(&setting) || self.hyperparameters.iter().any(|it| it.key == setting)
    }

    /// Its cost: the passes, forward and backward, in a step.
    pub fn passes(self) -> usize {
        self.passes
    }

    /// The names of its buffers.
    pub fn state(self) -> &'static [&'static str] {
        self.state
    }

    /// This method's usual recipe for data with that many classes.
    pub fn recipe(self, classes: usize) -> Recipe {
        let hyperparameters = self.hyperparameters.iter().map(|it| (it.key.into(), it.default));
        let mut recipe = Recipe {
            method: self.name.into(),
            hyperparameters: hyperparameters.collect(),
            ..Recipe::default()
        };
        (self.defaults)(&mut recipe, classes);
        recipe
    }
}
