//! Arithmetic on flat weight vectors on the host, with sums in f64.

pub(super) fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

pub fn length(vector: &[f32]) -> f64 {
    dot(vector, vector).sqrt()
}

pub(super) fn scale(vector: &mut [f32], factor: f64) {
    vector.iter_mut().for_each(|it| *it *= factor as f32);
}

/// A zero vector stays zero.
pub fn set_length(vector: &mut [f32], wanted: f64) {
    let found = length(vector);
    scale(vector, if found > 0.0 { wanted / found } else { 0.0 });
}

/// `start` + `distance` × `direction`.
pub(super) fn moved(start: &[f32], distance: f64, direction: &[f32]) -> Vec<f32> {
    start.iter().zip(direction).map(|(start, step)| start + distance as f32 * step).collect()
}
