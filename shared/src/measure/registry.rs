//! Every measure, by name.

use std::pin::Pin;
use std::str::FromStr;

use super::{Landscape, Outcome, Settings, adaptive, flips, hessian, random, slice};
use crate::error::find_by_name;
use crate::{Error, Result};

pub(super) const MEASURES: &[Measure] = &[
    random::ABSOLUTE,
    random::NORMALIZED,
    adaptive::ADAPTIVE,
    hessian::HESSIAN,
    slice::SLICE,
    slice::SURFACE,
    flips::FLIPS,
];

type Pending<'a> = Pin<Box<dyn Future<Output = Result<Outcome>> + 'a>>;

/// Something to measure.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub(super) name: &'static str,
    /// The settings that it reads.
    pub(super) settings: &'static [&'static str],
    pub(super) cost: fn(&Settings) -> usize,
    pub(super) take: for<'a> fn(&'a Landscape<'a>, &'a Settings) -> Pending<'a>,
}

impl Measure {
    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// The names of the settings on which its outcome depends.
    pub fn settings(self) -> &'static [&'static str] {
        self.settings
    }

    /// The most work that it reports, in evaluations of the whole split.
    pub fn cost(self, settings: &Settings) -> usize {
        (self.cost)(settings)
    }

    /// Takes it.
    pub async fn take(self, landscape: &Landscape<'_>, settings: &Settings) -> Result<Outcome> {
        settings.check()?;
        (self.take)(landscape, settings).await
    }
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        find_by_name("measure", &name.to_lowercase().replace("ised", "ized"), MEASURES, Self::name)
    }
}
