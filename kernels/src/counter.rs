//! A counter-based generator: any draw can be computed without the others, on any device.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};
use std::ops::Range;

/// Names one endless stream of random numbers.
#[derive(Clone, Copy, Debug)]
pub struct Key(pub(crate) [u32; 2]);

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl Key {
    /// The key from which a seed's streams derive.
    pub fn of_seed(seed: u64) -> Self {
        Self(halves(seed))
    }

    /// An independent key for each `number`.
    pub fn derive(self, number: u64) -> Self {
        Self(threefry(self.0, halves(number)))
    }

    /// Its 64 bits, to seed another kind of generator.
    pub fn bits(self) -> u64 {
        u64::from(self.0[0]) | u64::from(self.0[1]) << 32
    }

    /// The stream's first `count` standard normal draws.
    pub fn normals(self, count: usize) -> Vec<f32> {
        self.normals_at(0..count)
    }

    /// Two uniform draws between 0 and 1, at that `place` in the stream.
    pub fn uniforms_at(self, place: usize) -> [f32; 2] {
        threefry(self.0, [place as u32, 0]).map(open_unit_interval)
    }

    /// The standard normal draws at these places in the key, by the Box–Muller transform.
    pub fn normals_at(self, places: Range<usize>) -> Vec<f32> {
        let first = places.start / 2;
        let mut pairs = vec![[0.0; 2]; places.end.div_ceil(2) - first];
        crate::simd::vectorised(
            #[inline(always)]
            || {
                for (index, pair) in pairs.iter_mut().enumerate() {
                    let [u, v] = threefry(self.0, [(first + index) as u32, 0]);
                    let radius = (-2.0 * logarithm(open_unit_interval(u))).sqrt();
                    let [cos, sin] = circle(open_unit_interval(v) - 0.5);
                    *pair = [radius * cos, radius * sin];
                }
            },
        );
        let mut draws = pairs.into_flattened();
        draws.drain(..places.start % 2);
        draws.truncate(places.len());
        draws
    }
}

// The two series below stand in for the platform's functions. They have no branches, so the loop
// above vectorises, and they give the same bits on every system.

/// ln x for a positive, normal x.
#[inline(always)]
fn logarithm(x: f32) -> f32 {
    // x = m · 2^e with m between √½ and √2, where ln m = 2 artanh((m − 1)/(m + 1)) converges fast.
    let exponent = (x.to_bits() as i32 - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((x.to_bits() as i32 - (exponent << 23)) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let t = s * s;
    let series = 1.0 + t * (1.0 / 3.0 + t * (1.0 / 5.0 + t * (1.0 / 7.0 + t * (1.0 / 9.0))));
    exponent as f32 * LN_2 + 2.0 * s * series
}

/// The cosine and sine of up to half a turn either way, from the Taylor series of half that angle.
#[inline(always)]
fn circle(turns: f32) -> [f32; 2] {
    let half = PI * turns;
    let series = |first: f32| {
        let terms =
            [10.0, 8.0, 6.0, 4.0, 2.0, 0.0].map(|k: f32| ((first + k) * (first + k + 1.0)).recip());
        terms.iter().fold(1.0, |tail, factor| 1.0 - half * half * factor * tail)
    };
    let (cos, sin) = (series(1.0), half * series(2.0));
    [(cos - sin) * (cos + sin), 2.0 * sin * cos]
}

/// The spacing of uniform draws: 23 random bits leave room for a half step, which keeps 0 and 1 out.
pub(crate) const UNIFORM_STEP: f32 = 1.0 / (1 << 23) as f32;

#[inline(always)]
fn open_unit_interval(bits: u32) -> f32 {
    ((bits >> 9) as f32 + 0.5) * UNIFORM_STEP
}

pub(crate) const THREEFRY_PARITY: u32 = 0x1BD1_1BDA;
pub(crate) const THREEFRY_ROTATIONS: [u32; 8] = [13, 15, 26, 6, 17, 29, 16, 24];

/// Threefry-2×32 with 20 rounds (Salmon et al. 2011).
///
/// It needs only 32-bit sums, rotations and xor, which every GPU computes exactly.
#[inline(always)]
fn threefry(key: [u32; 2], counter: [u32; 2]) -> [u32; 2] {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ THREEFRY_PARITY];
    let mut a = counter[0].wrapping_add(keys[0]);
    let mut b = counter[1].wrapping_add(keys[1]);
    for group in 0..5 {
        for round in 0..4 {
            a = a.wrapping_add(b);
            b = b.rotate_left(THREEFRY_ROTATIONS[group % 2 * 4 + round]) ^ a;
        }
        a = a.wrapping_add(keys[(group + 1) % 3]);
        b = b.wrapping_add(keys[(group + 2) % 3].wrapping_add(group as u32 + 1));
    }
    [a, b]
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn threefry_gives_its_authors_known_answers() {
        // From Random123's known-answer vectors.
        assert_eq!(threefry([0, 0], [0, 0]), [0x6b20_0159, 0x99ba_4efe]);
        assert_eq!(threefry([!0, !0], [!0, !0]), [0x1cb9_96fc, 0xbb00_2be7]);
        assert_eq!(
            threefry([0x1319_8a2e, 0x0370_7344], [0x243f_6a88, 0x85a3_08d3]),
            [0xc492_3a9c, 0x483d_f7a0]
        );
    }

    #[test]
    fn draws_follow_the_standard_normal_distribution() {
        let draws = Key::of_seed(0).normals(200_001);
        assert_eq!(draws.len(), 200_001);
        // Φ at -2, -1, 0, 1 and 2; the tolerance is four standard errors.
        let table = [0.022_75, 0.158_66, 0.5, 0.841_34, 0.977_25];
        for (x, phi) in [-2.0, -1.0, 0.0, 1.0, 2.0].into_iter().zip(table) {
            let below = draws.iter().filter(|&&draw| draw < x).count() as f64 / 200_001.0;
            assert_abs_diff_eq!(below, phi, epsilon = 4.0 * (phi * (1.0 - phi) / 2e5f64).sqrt());
        }
    }

    #[test]
    fn the_series_agree_with_the_standard_library() {
        for bits in (0..=u32::MAX).step_by(65_537).chain([512, u32::MAX - 512]) {
            let x = open_unit_interval(bits);
            approx::assert_relative_eq!(
                f64::from(logarithm(x)),
                f64::from(x).ln(),
                epsilon = 0.0,
                max_relative = 3e-7
            );
            let (sin, cos) = (std::f64::consts::TAU * f64::from(x - 0.5)).sin_cos();
            assert_abs_diff_eq!(circle(x - 0.5).map(f64::from)[..], [cos, sin][..], epsilon = 6e-7);
        }
    }

    #[test]
    fn any_stretch_of_a_stream_can_be_drawn_alone() {
        let key = Key::of_seed(0);
        for places in [0..0, 3..4, 3..40, 4..41] {
            assert_eq!(key.normals_at(places.clone()), key.normals(50)[places]);
        }
    }

    #[test]
    fn uniform_draws_never_reach_zero_or_one() {
        assert!(open_unit_interval(0) > 0.0 && open_unit_interval(u32::MAX) < 1.0);
    }
}
