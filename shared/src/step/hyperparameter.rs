//! A setting that a method or an optimiser declares for itself, in its own file.

use crate::Result;
use crate::recipe::Recipe;
use crate::setting::{Limit, Setting};

/// A number that one method or optimiser reads. A method's is a flag, a key of studies and
/// an entry in `config.toml`.
#[derive(Clone, Copy, Debug)]
pub struct Hyperparameter {
    /// Its flag without the dashes.
    pub key: &'static str,
    /// Its value unless one is chosen.
    pub default: f64,
    /// The values that it may take.
    pub limit: Limit,
    /// One sentence for `--help`.
    pub help: &'static str,
}

impl Hyperparameter {
    /// Its value in a run with this `recipe`.
    pub fn of(&self, recipe: &Recipe) -> f64 {
        recipe.hyperparameters.get(self.key).copied().unwrap_or(self.default)
    }

    /// As a flag and a key.
    pub fn setting(&self) -> Setting {
        Setting::new(self.key, &self.default, self.help).limit(self.limit)
    }

    pub(crate) fn check(&self, recipe: &Recipe) -> Result<()> {
        self.limit.check(self.key, &self.of(recipe).to_string())
    }
}
