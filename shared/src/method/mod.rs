//! Training methods. A method decides a step's gradient, and an optimiser the update.
//!
//! To add one, write a file like `sam.rs` and name it in `METHODS`.

mod asam;
mod controls;
mod definition;
mod fsfp;
mod sam;
mod sgd;

use std::str::FromStr;

pub use definition::Method;

use crate::error::find_by_name;
use crate::setting::Value;
use crate::{Error, Result, setting_values};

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

impl Method {
    /// Every method that flatlab comes with.
    pub fn all() -> &'static [Self] {
        METHODS
    }

    /// Whether `setting` is one that other methods read, and this one does not.
    pub fn ignores(self, setting: &str) -> bool {
        !self.reads(setting) && METHODS.iter().any(|method| method.reads(setting))
    }
}

impl Default for Method {
    fn default() -> Self {
        sgd::SGD
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("method", name, METHODS, Self::name)
    }
}

setting_values!(name: Method);
