//! The paper's Eq. 9 as it is written: one σ for each row, here the selected trial's first column.

use crate::method::Method;
use crate::method::fsfp::{Penalty, SETTINGS, Shake, penalised};

pub(in crate::method) const SCALAR: Method =
    Method::new("fsfp-scalar", SETTINGS, |step| penalised(step, penalty));

pub(super) fn penalty(shake: &Shake) -> Penalty {
    Penalty::of(shake, shake.calmest().slice_dim(1, 0..1))
}
