//! Every measure, by name.

mod adaptive;
mod flips;
mod hessian;
mod path;
mod random;
pub mod slice;
mod spectrum;
mod worst_case;

use std::str::FromStr;

use super::definition::Measure;
use crate::error::find_by_name;
use crate::setting::Value;
use crate::{Error, Result, setting_values};

const MEASURES: &[Measure] = &[
    random::ABSOLUTE,
    random::NORMALIZED,
    adaptive::ADAPTIVE,
    worst_case::WORST_CASE,
    hessian::HESSIAN,
    spectrum::SPECTRUM,
    slice::SLICE,
    slice::SURFACE,
    path::PATH,
    flips::FLIPS,
];

impl Measure {
    /// Every measure.
    pub fn all() -> &'static [Self] {
        MEASURES
    }

    /// The names of those to `keep`, as a phrase with a `conjunction` before the last.
    pub fn listed(keep: impl Fn(&Self) -> bool, conjunction: &str) -> String {
        let names: Vec<&str> = MEASURES.iter().filter(|it| keep(it)).map(|it| it.name).collect();
        match &names[..] {
            [most @ .., last] if !most.is_empty() => {
                format!("{} {conjunction} {last}", most.join(", "))
            }
            _ => names.concat(),
        }
    }
}

setting_values!(name: Measure);

impl FromStr for Measure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("measure", &name.to_lowercase().replace("ised", "ized"), MEASURES, Self::name)
    }
}
