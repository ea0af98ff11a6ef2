//! One row's margin, and the exact probability that normal noise changes its top class.
//!
//! With d_j the top logit's lead over class j in units of ε, that probability is
//! ∫ φ(u) (1 − Π_j Φ(u + d_j)) du. The trapezoid rule takes it to about seven digits. The product
//! is a sum of logarithms, so that a tiny probability keeps its digits too.

use std::f64::consts::{SQRT_2, TAU};
use std::sync::LazyLock;

use crate::metrics::argmax;

/// The spacing of the rule's nodes, and of the points about which ln Φ is expanded.
const STEP: f64 = 0.125;
/// The integrand is negligible more than 6 from its peak, which is near u = −d/2.
const NODES: usize = 96;
const TERMS: usize = 8;
/// Past this lead, two classes overtake together so rarely that their chances simply add.
const FAR: f64 = 16.0;
/// A class with d² this far above the runner-up's is under 10⁻¹³ times as likely to overtake.
const NEGLIGIBLE: f64 = 120.0;
/// ln Φ is tabulated from −8 to 26, which holds every u + d_j that these limits allow.
const FIRST_POINT: isize = -64;
const POINTS: usize = 272;

/// The top class and its lead γ over the runner-up, which is infinite if all others are masked.
pub fn margin(row: &[f64]) -> (usize, f64) {
    let top = argmax(row);
    let others = row[..top].iter().chain(&row[top + 1..]);
    (top, row[top] - others.fold(f64::NEG_INFINITY, |best, &it| if it > best { it } else { best }))
}

/// The probability that independent N(0, `noise`²) on every logit changes the top class.
pub fn flip_probability(row: &[f64], noise: f64) -> f64 {
    let (top, margin) = margin(row);
    let nearest = margin / noise;
    if !nearest.is_finite() {
        return 0.0;
    }
    let furthest = libm::hypot(nearest, NEGLIGIBLE.sqrt());
    let (best, reach) = (row[top], furthest * noise);
    let others = row[..top].iter().chain(&row[top + 1..]);
    let leads = others.map(|it| best - it).filter(|&it| it <= reach).map(|it| it / noise);
    if nearest > FAR {
        return leads.map(overtaking).sum();
    }

    // Classes with nearly one lead share an expansion, so the cost does not grow with their number.
    let first_bin = (nearest / STEP + 0.5) as usize;
    let mut moments = [[0.0; TERMS]; NODES];
    for lead in leads {
        let bin = (lead / STEP + 0.5) as usize;
        let (offset, mut power) = (lead - bin as f64 * STEP, 1.0);
        for moment in &mut moments[bin - first_bin] {
            *moment += power;
            power *= offset;
        }
    }
    let first_node = -(((first_bin + NODES) / 2) as isize);
    let mut logarithms = [0.0; NODES];
    let series = &*LOG_CDF_SERIES;
    flatlab_kernels::simd::vectorised(
        #[inline(always)]
        || {
            for (bin, moments) in (first_bin..).zip(&moments).filter(|(_, it)| it[0] > 0.0) {
                let start = (first_node + bin as isize - FIRST_POINT) as usize;
                let terms: [&[f64]; TERMS] =
                    std::array::from_fn(|it| &series[it][start..][..NODES]);
                for (node, sum) in logarithms.iter_mut().enumerate() {
                    *sum += (0..TERMS).map(|it| moments[it] * terms[it][node]).sum::<f64>();
                }
            }
        },
    );
    let nodes = (first_node..).map(|node| node as f64 * STEP);
    nodes.zip(logarithms).map(|(u, it)| -libm::expm1(it) * density(u) * STEP).sum()
}

/// The chance that one class overtakes another whose lead is this many times the noise.
pub fn overtaking(lead: f64) -> f64 {
    upper_tail(lead / SQRT_2)
}

fn density(x: f64) -> f64 {
    libm::exp(-x * x / 2.0) / TAU.sqrt()
}

fn upper_tail(x: f64) -> f64 {
    libm::erfc(x / SQRT_2) / 2.0
}

/// For each power, ln Φ's Taylor coefficient at every point.
static LOG_CDF_SERIES: LazyLock<[Vec<f64>; TERMS]> = LazyLock::new(|| {
    let points = (FIRST_POINT..).take(POINTS);
    let series: Vec<[f64; TERMS]> = points.map(|it| log_cdf_series(it as f64 * STEP)).collect();
    std::array::from_fn(|power| series.iter().map(|terms| terms[power]).collect())
});

fn log_cdf_series(x: f64) -> [f64; TERMS] {
    // The derivative m = φ/Φ obeys m′ = −m (x + m), which gives each of its coefficients from those before.
    let mut derivative = [density(x) / upper_tail(-x); TERMS];
    for n in 0..TERMS - 1 {
        let square: f64 = (0..=n).map(|i| derivative[i] * derivative[n - i]).sum();
        let before = if n == 0 { 0.0 } else { derivative[n - 1] };
        derivative[n + 1] = -(x * derivative[n] + before + square) / (n + 1) as f64;
    }
    let value = if x > 0.0 { libm::log1p(-upper_tail(x)) } else { libm::log(upper_tail(-x)) };
    std::array::from_fn(
        |power| if power == 0 { value } else { derivative[power - 1] / power as f64 },
    )
}
