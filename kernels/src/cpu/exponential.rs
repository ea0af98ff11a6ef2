//! An exponential without branches, so that loops over it vectorise.

use std::f32::consts::LOG2_E;

/// Adding this rounds to a whole number, and leaves that in the last bits.
const ROUNDER: f32 = (3 << 22) as f32;
/// ln 2, as a part whose multiples are exact and the rest.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
/// Below this the result is 0, as smaller numbers would soon be subnormal, and slow to multiply.
const FLOOR: f32 = -60.0;

/// eˣ for x up to 0. NaN stays so.
#[inline(always)]
pub(super) fn exponential(x: f32) -> f32 {
    let shifted = x * LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = x - twos * LN_2[0] - twos * LN_2[1];
    let factors = [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0].map(f32::recip);
    let series = factors.iter().fold(1.0 / 5040.0, |tail, factor| tail * rest + factor);
    let power = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < FLOOR { 0.0 } else { series * power }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_within_two_roundings_of_the_true_one() {
        for x in (0..60_000).map(|step| step as f32 / -1000.0) {
            assert!((f64::from(exponential(x)) / f64::from(x).exp() - 1.0).abs() < 2.4e-7, "{x}");
        }
        assert_eq!([-61.0, f32::NEG_INFINITY].map(exponential), [0.0; 2]);
    }
}
