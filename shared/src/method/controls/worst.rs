//! Does the direction of selection matter? FSFP with the trial that flips the most.

use crate::method::Method;
use crate::method::fsfp::{Penalty, SETTINGS, Shake, penalised};

pub(in crate::method) const WORST: Method =
    Method::new("fsfp-worst", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(shake: &Shake) -> Penalty {
    Penalty::of(shake, shake.trial(shake.flips.clone().argmax(0)))
}
