//! Every measure, by name.

mod adaptive;
mod flips;
mod hessian;
mod random;
pub mod slice;

use std::str::FromStr;

use super::definition::Measure;
use crate::error::find_by_name;
use crate::setting::Value;
use crate::{Error, Result, setting_values};

const MEASURES: &[Measure] = &[
    random::ABSOLUTE,
    random::NORMALIZED,
    adaptive::ADAPTIVE,
    hessian::HESSIAN,
    slice::SLICE,
    slice::SURFACE,
    flips::FLIPS,
];

impl Measure {
    /// Every measure, in the order in which help texts list them.
    pub fn all() -> &'static [Self] {
        MEASURES
    }
}

setting_values!(name: Measure);

impl FromStr for Measure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("measure", &name.to_lowercase().replace("ised", "ized"), MEASURES, Self::name)
    }
}
