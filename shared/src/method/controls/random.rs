//! Does selection matter? FSFP with a trial drawn at random.

use rand::RngExt;

use crate::method::Method;
use crate::method::fsfp::{Penalty, SETTINGS, Shake, penalised};

pub(in crate::method) const RANDOM: Method =
    Method::new("fsfp-random", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(shake: &Shake) -> Penalty {
    let [trials] = shake.flips.dims();
    let trial = shake.chance.rng().random_range(0..trials as u32) as usize;
    Penalty::of(shake, shake.noise.clone().slice_dim(0, trial..trial + 1).squeeze_dim(0))
}
