//! An MLP learns some points, and shows where its predictions flip.

use serde::{Deserialize, Serialize};

use super::points::{DecisionMap, Point, Shape};

/// How long it trains.
pub const EPOCHS: u32 = 300;

/// The settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// The points to start from, if any.
    pub shape: Option<Shape>,
    /// The visitor's own.
    pub drawn: Vec<Point>,
    /// The first epoch's learning rate.
    pub lr: f64,
    /// Fixes the points and the training.
    pub seed: u32,
}

impl Scene {
    /// All the training points.
    pub fn points(&self) -> Vec<Point> {
        let given = self.shape.map(|it| it.points(240, self.seed, 0)).unwrap_or_default();
        [given, self.drawn.clone()].concat()
    }

    /// Whether there is anything to learn.
    pub fn has_two_classes(&self) -> bool {
        self.shape.is_some() || self.drawn.iter().any(|it| it.class != self.drawn[0].class)
    }
}

/// The network after some epochs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// How many.
    pub epoch: u32,
    /// Its predictions everywhere.
    pub decision_map: DecisionMap,
    /// The share of the training points that it gets right.
    pub accuracy: f64,
    /// Their mean flip probability.
    pub flip_rate: f64,
    /// Each frame's epoch and training loss.
    pub losses: Vec<[f64; 2]>,
}
