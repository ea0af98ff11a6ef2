//! A trained MLP, with its first layer times α and its second over α.

use serde::{Deserialize, Serialize};

use super::points::{DecisionMap, Point, Shape};

/// The settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// What it learns.
    pub shape: Shape,
    /// Fixes the points, the training and every draw.
    pub seed: u32,
}

/// The measures at one α.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// That α.
    pub alpha: f64,
    /// Absolute sharpness.
    pub absolute: f64,
    /// Normalised sharpness.
    pub normalized: f64,
    /// The mean over the batches.
    pub r_flat: f64,
    /// How far any training point's logit is from the original network's.
    pub largest_logit_change: f64,
}

/// The network at one α.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// The training points.
    pub points: Vec<Point>,
    /// Its predictions everywhere.
    pub decision_map: DecisionMap,
    /// The distances along each axis of the surface, in units of that layer's norm at α = 1.
    pub offsets: Vec<f64>,
    /// The loss as the first layer moves along a row and the second from row to row.
    pub surface: Vec<f64>,
    /// Its measures.
    pub measures: Measures,
    /// The measures at a range of α.
    pub sweep: Vec<Measures>,
}
