//! What a measure's file has to say.

use super::objective::{Objective, Pending};
use super::outcome::Outcome;
use super::settings::Settings;
use crate::Result;

/// Something to measure.
#[derive(Clone, Copy, Debug)]
pub struct Measure {
    pub(super) name: &'static str,
    pub(super) settings: &'static [&'static str],
    pub(super) is_drawn: bool,
    pub(super) how: fn(&Settings) -> String,
    pub(super) cost: fn(&Settings) -> usize,
    pub(super) take: for<'a> fn(&'a dyn Objective, &'a Settings) -> Pending<'a, Outcome>,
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

    /// Whether it scans the loss along directions, and so gives a picture and no figure for a table.
    pub fn is_picture(self) -> bool {
        self.settings.contains(&"points")
    }

    /// Whether its outcome has a chart of its own.
    pub fn is_drawn(self) -> bool {
        self.is_drawn
    }

    /// Whether it needs a second model.
    pub fn needs_end(self) -> bool {
        self.name == "path"
    }

    /// How its figures are found, as a phrase to stand beside them in a table.
    pub fn how(self, settings: &Settings) -> String {
        (self.how)(settings)
    }

    /// The most work that it does, in evaluations of the loss.
    pub fn cost(self, settings: &Settings) -> usize {
        (self.cost)(settings)
    }

    /// Refuses `settings` that make no sense, then measures `objective` around its weights.
    pub async fn take(self, objective: &dyn Objective, settings: &Settings) -> Result<Outcome> {
        settings.check()?;
        (self.take)(objective, settings).await
    }
}
