//! Any number of orbits, diagrams, loss series and linearised models, together.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::bifurcation::Diagram;
use super::linear::Linear;
use super::orbit::Orbit;
use super::stability::Series;
use crate::Result;

/// What a result page holds of these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dynamics {
    /// Orbits of the toy map.
    pub orbits: Vec<Orbit>,
    /// Its bifurcation diagrams.
    pub diagrams: Vec<Diagram>,
    /// Sets of loss series. Whoever shows them computes their stabilities.
    pub series: Vec<Series>,
    /// Linearised models beside gradient descent.
    pub linear: Vec<Linear>,
}

impl From<Vec<Series>> for Dynamics {
    fn from(series: Vec<Series>) -> Self {
        Self { series, ..Self::default() }
    }
}

impl Dynamics {
    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Adds all that `other` holds. If a name of its series is taken, they all get a number.
    pub fn append(&mut self, mut other: Self) {
        let taken: BTreeSet<&String> = self.series.iter().map(|it| &it.name).collect();
        let is_free = |suffix: &String| {
            other.series.iter().all(|it| !taken.contains(&(it.name.clone() + suffix)))
        };
        let mut suffixes = [String::new()].into_iter().chain((2..).map(|it| format!(" ({it})")));
        let suffix = suffixes.find(is_free).expect("the numbers never end");
        for Series { name, baseline, .. } in &mut other.series {
            baseline.iter_mut().chain([name]).for_each(|it| *it += &suffix);
        }
        self.orbits.extend(other.orbits);
        self.diagrams.extend(other.diagrams);
        self.series.extend(other.series);
        self.linear.extend(other.linear);
    }

    /// Refuses what no page could show.
    pub fn check(&self) -> Result<()> {
        self.orbits.iter().try_for_each(|it| it.map.check())?;
        self.diagrams.iter().try_for_each(Diagram::check)?;
        self.series.iter().try_for_each(Series::check)?;
        self.linear.iter().try_for_each(Linear::check)
    }
}
