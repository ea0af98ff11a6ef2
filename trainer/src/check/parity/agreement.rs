//! How close a device's results are to the CPU's.

use serde::Serialize;

/// The worst of several tensors' differences.
#[derive(Debug, Serialize)]
pub struct Agreement {
    /// What was compared.
    pub what: String,
    /// ‖device − CPU‖ / ‖CPU‖, in the tensor where that is largest.
    pub relative_error: f64,
    /// The layer, tensor or figure which that is. It is empty if nothing differs.
    pub worst: String,
    /// The most that the error may be.
    pub tolerance: f64,
    /// Whether it is within that.
    pub passed: bool,
}

impl Agreement {
    /// With no tensor so far.
    pub(super) fn new(what: String, tolerance: f64) -> Self {
        Self { what, relative_error: 0.0, worst: String::new(), tolerance, passed: true }
    }

    /// Takes one more tensor into account. A NaN, or a tensor of another length, is infinitely wrong.
    pub(super) fn include(&mut self, name: &str, found: &[f32], expected: &[f32]) {
        let (mut error, mut size) = (0.0, 0.0);
        for (&found, &expected) in found.iter().zip(expected) {
            error += f64::from(found - expected).powi(2);
            size += f64::from(expected).powi(2);
        }
        let relative = if error == 0.0 { 0.0 } else { (error / size).sqrt() };
        let is_sound = !relative.is_nan() && found.len() == expected.len();
        let relative = if is_sound { relative } else { f64::INFINITY };
        if relative > self.relative_error {
            (self.relative_error, self.worst) = (relative, name.into());
            self.passed = relative <= self.tolerance;
        }
    }
}
