//! The R_flat that a trial has on average, if it is not selected for its flips.

use std::f64::consts::SQRT_2;

/// The trapezoid rule's step in ln x.
const STEP: f64 = 0.04;

/// E max_j |S_j| for independent centred normals with these standard deviations s_j:
/// ∫₀^∞ (1 − Π_j erf(x / (√2 s_j))) dx.
pub(crate) fn expected_largest(spreads: &[f64]) -> f64 {
    let widest = spreads.iter().copied().fold(0.0, f64::max);
    let shrink = libm::exp(-STEP);
    // In units of the widest, from where the integrand is 0 down to where it is 1.
    let (mut x, mut sum) = (9.0, 0.0);
    loop {
        let arguments = spreads.iter().map(|spread| x * widest / (SQRT_2 * spread));
        let all_below: f64 = arguments.filter(|&it| it < 6.0).map(libm::erf).product();
        if all_below * x < 1e-10 {
            return widest * STEP * (sum + x / (1.0 - shrink));
        }
        sum += x * (1.0 - all_below);
        x *= shrink;
    }
}
