//! Is it only noise? FSFP with a coin's toss for the sign of its gradient, which then averages 0.

use rand::RngExt;

use crate::method::definition::Method;
use crate::method::fsfp::{self, Penalty, Probe, SETTINGS, penalised};

pub(in crate::method) const SIGN: Method =
    Method::new("fsfp-sign", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(probe: &Probe) -> Penalty {
    let Penalty { r_flat, gradient } = fsfp::penalty(probe);
    let sign = if probe.stream.rng().random() { 1.0 } else { -1.0 };
    Penalty { r_flat, gradient: gradient * sign }
}
