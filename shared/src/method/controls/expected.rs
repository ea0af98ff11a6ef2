//! Is it only a confidence penalty? R_flat's expectation in its place, which draws no noise.
//!
//! This is the tensor twin of `probe/expectation.rs`, with that integral's derivative.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use burn::tensor::{Int, Tensor};

use crate::method::definition::Method;
use crate::method::fsfp::{Penalty, Probe, SETTINGS, penalised};

pub(in crate::method) const EXPECTED: Method =
    Method::new("fsfp-expected", SETTINGS, |step| penalised(step, penalty));

/// The trapezoid rule in ln x, from 7 widest spreads down to a thousandth of one.
const START: f64 = 7.0;
const STEP: f64 = 0.08;
const POINTS: i64 = 112;

pub(super) fn penalty(probe: &Probe) -> Penalty {
    let probabilities = probe.probabilities.clone();
    let unit = probe.epsilon / probabilities.dims()[0] as f64;
    // Class j's correlation has the spread unit × lengths[j]. The floor keeps a dead class finite.
    let lengths = probabilities.clone().square().sum_dim(0).sqrt().clamp_min(1e-12);
    let widest = lengths.clone().max_dim(1);

    let places = Tensor::<1, Int>::arange(0..POINTS, &probabilities.device()).float();
    let x = ((places * -STEP).exp() * START).unsqueeze_dim::<2>(1);
    let arguments = (x.clone() * (widest.clone() / lengths.clone() / SQRT_2)).clamp_max(9.0);
    let below = arguments.clone().erf();
    let all_below = below.clone().log().sum_dim(1).exp();
    let dx = x * widest.clone() * (STEP * unit);
    // Past the last point the integrand is 1, and the rule's terms are a geometric series.
    let rest = START * STEP * libm::exp(-STEP * POINTS as f64) / (1.0 - libm::exp(-STEP));
    let r_flat = (dx.clone() * (all_below.clone().neg() + 1.0)).sum_dim(0) + widest * (rest * unit);

    let densities = arguments.clone().square().neg().exp() * arguments * FRAC_2_SQRT_PI;
    let by_length = (densities / below * (all_below * dx)).sum_dim(0) / lengths.clone();
    let weighted = probabilities.clone().square() * (by_length / lengths);
    let gradient = weighted.clone() - probabilities * weighted.sum_dim(1);
    Penalty { r_flat: r_flat.reshape([1]), gradient }
}
