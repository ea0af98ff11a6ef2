//! The paper's Eq. 9 as it is written: one σ for each row, here the selected trial's first column.

use crate::method::definition::Method;
use crate::method::fsfp::{Penalty, Probe, SETTINGS, penalised};

pub(in crate::method) const SCALAR: Method =
    Method::new("fsfp-scalar", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(probe: &Probe) -> Penalty {
    Penalty::of(probe, probe.fewest_flips().slice_dim(1, 0..1))
}
