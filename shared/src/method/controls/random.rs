//! Does selection matter? FSFP with a trial drawn at random.

use rand::RngExt;

use crate::method::definition::Method;
use crate::method::fsfp::{Penalty, Probe, SETTINGS, penalised};

pub(in crate::method) const RANDOM: Method =
    Method::new("fsfp-random", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(probe: &Probe) -> Penalty {
    let [trials] = probe.flips.dims();
    let trial = probe.stream.rng().random_range(0..trials as u32) as usize;
    Penalty::of(probe, probe.noise.clone().slice_dim(0, trial..trial + 1).squeeze_dim(0))
}
