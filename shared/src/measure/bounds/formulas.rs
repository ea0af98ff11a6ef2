//! The bounds that are plain arithmetic, for `n` training examples.

use libm::log;

/// The FSFP paper's Theorem 7.
pub(super) fn uniform_stability(n: f64, beta: f64, loss_cap: f64, delta: f64) -> f64 {
    2.0 * beta + (4.0 * n * beta + loss_cap) * (log(1.0 / delta) / (2.0 * n)).sqrt()
}

/// The FSFP paper's Theorem 9.
pub(super) fn pac_bayes(n: f64, kl: f64, delta: f64) -> f64 {
    ((kl + log(n / delta)) / (2.0 * (n - 1.0))).sqrt()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::E;

    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn the_formulas_match_cases_worked_by_hand() {
        // Each δ makes its logarithm a round number.
        assert_abs_diff_eq!(uniform_stability(200.0, 0.01, 3.0, E.powi(-4)), 1.12, epsilon = 1e-12);
        let found = crate::dynamics::theorem_1(200.0, 0.01, 3.0, 2.0 * E.powi(-4));
        assert_abs_diff_eq!(found, 1.009, epsilon = 1e-12);
        assert_abs_diff_eq!(pac_bayes(51.0, 19.0, 51.0 * E.powi(-6)), 0.5, epsilon = 1e-12);
    }
}
