//! Controls: each takes one ingredient out of FSFP, to ask whether that ingredient is what helps.

pub(super) mod adaptive;
pub(super) mod expected;
pub(super) mod logit_noise;
pub(super) mod random;
mod ratio;
pub(super) mod scalar;
pub(super) mod sign;
pub(super) mod smoothing;
#[cfg(test)]
mod tests;
pub(super) mod worst;
