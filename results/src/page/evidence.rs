//! What a report holds of a run besides its figures. Values that are only drawn are in f32, and
//! one that overflowed is `None`.

use flatlab_shared::{Result, require};
use serde::{Deserialize, Serialize};

use crate::runs::Group;

/// The build, the machine and the images of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// flatlab's version.
    pub version: String,
    /// The commit that it was built from.
    pub commit: String,
    /// What it trained on.
    pub device: String,
    /// SHA-256 of the images and labels.
    pub data_digest: String,
}

/// How to make one group's runs again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reproduction {
    /// The group.
    pub group: Group,
    /// What the reader must know or do first.
    pub remark: String,
    /// Lines for a shell, or a lesson's link.
    pub command: String,
}

/// One measure of sharpness, at one radius.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draws {
    /// Such as `absolute`.
    pub measure: String,
    /// Its images and its other settings, in words. Only those with equal words share a chart.
    pub taken_on: String,
    /// The size of a perturbation.
    pub radius: f64,
    /// The sharpness.
    pub value: Option<f32>,
    /// How far the loss rose at each draw, or at each step of ascent.
    pub rises: Vec<Option<f32>>,
}

/// The loss along one or two random directions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// See [`Draws::taken_on`].
    pub taken_on: String,
    /// The distances along each direction.
    pub offsets: Vec<f32>,
    /// The loss at each. With two directions, the first runs fastest.
    pub losses: Vec<Option<f32>>,
}

/// The loss along the straight line to another model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// See [`Draws::taken_on`].
    pub taken_on: String,
    /// The other model's name.
    pub to: String,
    /// At even steps, from this model to that one.
    pub losses: Vec<Option<f32>>,
}

impl Scan {
    /// Whether it has two directions.
    pub fn is_surface(&self) -> bool {
        self.losses.len() > self.offsets.len()
    }

    pub(super) fn check(&self) -> Result<()> {
        let (points, losses) = (self.offsets.len() as u64, self.losses.len() as u64);
        require!(
            points >= 2 && [points, points * points].contains(&losses),
            "a slice has {losses} losses for {points} offsets"
        );
        Ok(())
    }
}
