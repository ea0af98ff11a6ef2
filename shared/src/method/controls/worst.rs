//! Does the direction of selection matter? FSFP with the trial that flips the most.

use crate::method::definition::Method;
use crate::method::fsfp::{Penalty, Probe, SETTINGS, penalised};

pub(in crate::method) const WORST: Method =
    Method::new("fsfp-worst", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(probe: &Probe) -> Penalty {
    Penalty::of(probe, probe.trial(probe.flips.clone().argmax(0)))
}
