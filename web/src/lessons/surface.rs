//! The training loss around a minimum of SGD's and one of SAM's, and the networks at a place on it.

use serde::{Deserialize, Serialize};

use super::points::{DecisionMap, Point, Shape};

/// Whose minima are shown.
pub const METHODS: [&str; 2] = ["sgd", "sam"];
/// How far a surface reaches each way, as a share of the size of each neuron's weights.
pub const REACH: f64 = 0.5;
/// The nodes along each of its sides.
pub const NODES: usize = 21;

/// The settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// What is learnt.
    pub shape: Shape,
    /// SAM's ρ.
    pub rho: f64,
    /// Fixes the points, the training and the two directions.
    pub seed: u32,
}

/// One method's surface, and its network at the request's point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Minimum {
    /// The loss at each node. The first direction runs along a row, and the second from row to row.
    pub losses: Vec<f32>,
    /// The predictions everywhere.
    pub decision_map: DecisionMap,
    /// The training loss.
    pub loss: f64,
    /// The share of the test points that it gets right.
    pub test_accuracy: f64,
    /// Their mean flip probability.
    pub flip_rate: f64,
}

/// Both minima.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    /// The training points.
    pub points: Vec<Point>,
    /// In the order of [`METHODS`].
    pub minima: Vec<Minimum>,
}
