//! Arithmetic on flat weight vectors on the host, with sums in f64.

use crate::random::{Purpose, Stream};

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// The Euclidean norm.
pub fn l2_norm(vector: &[f32]) -> f64 {
    dot(vector, vector).sqrt()
}

pub(super) fn scale(vector: &mut [f32], factor: f64) {
    vector.iter_mut().for_each(|it| *it *= factor as f32);
}

/// Scales `vector` to the `wanted` norm. A zero vector stays zero.
pub fn set_norm(vector: &mut [f32], wanted: f64) {
    let found = l2_norm(vector);
    scale(vector, if found > 0.0 { wanted / found } else { 0.0 });
}

/// `start` + `distance` × `direction`.
pub(super) fn add_scaled(start: &[f32], distance: f64, direction: &[f32]) -> Vec<f32> {
    start.iter().zip(direction).map(|(start, step)| start + distance as f32 * step).collect()
}

/// The standard normal draws of perturbation `number`. They serve every radius and measure.
pub(super) fn weight_noise(seed: u64, number: usize, count: usize) -> Vec<f32> {
    Stream::new(seed, Purpose::WeightNoise, number as u64).normals(count)
}
