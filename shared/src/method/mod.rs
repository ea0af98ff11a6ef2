//! Training methods. A method turns one step into one gradient; the optimiser is common to all.
//!
//! To add one, write a file like `sgd.rs` and name it in [`METHODS`].

mod asam;
mod controls;
mod fsfp;
mod sam;
mod sgd;

use std::str::FromStr;

use burn::tensor::Tensor;

use crate::error::find_by_name;
use crate::recipe::Recipe;
use crate::training::Step;
use crate::{Error, Result};

const METHODS: &[Method] = &[
    sgd::SGD,
    fsfp::FSFP,
    sam::SAM,
    asam::ASAM,
    controls::random::RANDOM,
    controls::worst::WORST,
    controls::sign::SIGN,
    controls::expected::EXPECTED,
    controls::logit_noise::LOGIT_NOISE,
    controls::smoothing::SMOOTHING,
    controls::scalar::SCALAR,
    controls::adaptive::ADAPTIVE,
];

/// A way to train.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    name: &'static str,
    /// The settings that this method reads, beyond the optimiser's.
    settings: &'static [&'static str],
    /// Changes the recipe's defaults, given the number of classes.
    defaults: fn(&mut Recipe, usize),
    /// The gradient to descend, without weight decay.
    pub(crate) gradient: fn(&mut Step<'_>) -> Tensor<1>,
}

impl Method {
    const fn new(
        name: &'static str,
        settings: &'static [&'static str],
        gradient: fn(&mut Step<'_>) -> Tensor<1>,
    ) -> Self {
        Self { name, settings, defaults: |_, _| {}, gradient }
    }

    /// Every method.
    pub fn all() -> &'static [Self] {
        METHODS
    }

    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The names of the recipe's settings that this method reads and some others ignore.
    pub fn settings(self) -> &'static [&'static str] {
        self.settings
    }

    /// This method's usual recipe for data with that many classes.
    pub fn recipe(self, classes: usize) -> Recipe {
        let mut recipe = Recipe { method: self.name.into(), ..Recipe::default() };
        (self.defaults)(&mut recipe, classes);
        recipe
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("method", name, METHODS, Self::name)
    }
}
