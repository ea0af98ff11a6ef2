//! Spearman's correlation, within sets of runs that may share their seeds.

use std::collections::BTreeMap;

use super::t_test::two_sided;

pub(super) fn ascending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}

/// Ranks with a mean of 0 and a sample variance of 1, if the `values` vary. Ties share a rank.
fn standard_ranks(values: &[f64]) -> Option<Vec<f64>> {
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for ties in ascending(values).chunk_by(|&a, &b| values[a] == values[b]) {
        let rank = below as f64 + (ties.len() as f64 - values.len() as f64) / 2.0;
        ties.iter().for_each(|&index| ranks[index] = rank);
        below += ties.len();
    }
    let sd = (ranks.iter().map(|it| it * it).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt();
    (sd > 0.0).then(|| ranks.iter().map(|it| it / sd).collect())
}

/// ρ and its two-sided p-value by the t approximation, given three pairs or more that vary.
pub fn spearman(pairs: &[[f64; 2]]) -> Option<(f64, f64)> {
    spearman_within(&[pairs.iter().map(|&pair| (None::<()>, pair)).collect()])
}

/// The mean of each arm's own ρ, weighted by its runs less one, and its two-sided p-value. A run is
/// its seed, if it has one, and a pair of values. An arm in which either value is constant has no say.
///
/// The p-value is the t approximation. Its degrees of freedom are divided by Moulton's factor, so
/// that arms which repeat the order of their shared seeds count as one.
pub fn spearman_within<S: Ord>(arms: &[Vec<(Option<S>, [f64; 2])>]) -> Option<(f64, f64)> {
    let (mut by_seed, mut freedom, mut log_orders) = (BTreeMap::<_, Vec<_>>::new(), 0.0, 0.0);
    for (place, arm) in arms.iter().enumerate() {
        let ranks = |side: usize| standard_ranks(&Vec::from_iter(arm.iter().map(|it| it.1[side])));
        let Some((x, y)) = ranks(0).zip(ranks(1)) else { continue };
        for (run, (seed, _)) in arm.iter().enumerate() {
            by_seed.entry(seed.as_ref().ok_or((place, run))).or_default().push([x[run], y[run]]);
        }
        freedom += arm.len() as f64 - 1.0;
        log_orders += libm::lgamma(arm.len() as f64 + 1.0);
    }
    let seeds: Vec<Vec<[f64; 2]>> = by_seed.into_values().collect();
    let sum = |a: usize, b: usize| seeds.iter().flatten().map(|it| it[a] * it[b]).sum::<f64>();
    let rho = (sum(0, 1) / (sum(0, 0) * sum(1, 1)).sqrt()).clamp(-1.0, 1.0);
    (freedom >= 2.0).then_some(())?;

    let factor = moulton_factor(&seeds);
    let t = |df: f64| rho * (df / (1.0 - rho * rho)).sqrt();
    let p = match freedom / factor - 1.0 {
        df if df < 0.5 => 1.0,
        _ if rho.abs() == 1.0 => 0.0,
        df => two_sided(t(df), df)?,
    };
    // Of all orders, the one seen and its mirror are at least this extreme.
    Some((rho, p.max(2.0 * libm::exp(-log_orders / factor)).min(1.0)))
}

/// By how much it widens a correlation's variance that runs come in `clusters`: 1 + (m − 1) r₁ r₂, for
/// clusters of size m within which the two centred values correlate by r₁ and r₂ (Moulton 1986).
fn moulton_factor(clusters: &[Vec<[f64; 2]>]) -> f64 {
    let runs = clusters.iter().map(Vec::len).sum::<usize>() as f64;
    let partners = clusters.iter().map(|it| (it.len() * (it.len() - 1)) as f64).sum::<f64>() / runs;
    if partners == 0.0 {
        return 1.0;
    }
    let [first, second] = [0, 1].map(|side| {
        let squares: f64 = clusters.iter().flatten().map(|it| it[side].powi(2)).sum();
        let sums = clusters.iter().map(|cluster| cluster.iter().map(|it| it[side]).sum::<f64>());
        ((sums.map(|it| it * it).sum::<f64>() / squares - 1.0) / partners).clamp(0.0, 1.0)
    });
    1.0 + partners * first * second
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::random::{Purpose, Stream};

    const TIED: [[f64; 2]; 5] = [[1.0, 5.0], [2.0, 6.0], [3.0, 7.0], [4.0, 8.0], [5.0, 7.0]];

    #[test]
    fn spearman_gives_scipys_figures_with_ties() {
        let (rho, p) = spearman(&TIED).unwrap();
        assert_abs_diff_eq!([rho, p][..], [0.820_782_68, 0.088_587_01][..], epsilon = 1e-8);
        let (rho, p) = spearman(&[[1.0, 5.0], [2.0, 6.0], [3.0, 9.0]]).unwrap();
        assert_abs_diff_eq!([rho, p][..], [1.0, 1.0 / 3.0][..], epsilon = 1e-12);
        assert_eq!(spearman(&[[1.0, 5.0], [2.0, 5.0], [3.0, 5.0]]), None);
    }

    #[test]
    fn arms_that_repeat_their_seeds_order_are_no_more_evidence_than_one() {
        let arm = |shift: f64| {
            (0..).zip(TIED).map(|(seed, [x, y])| (Some(seed), [x + shift, y - shift])).collect()
        };
        let (rho, p) = spearman_within(&[0.0, 10.0, 20.0].map(arm)).unwrap();
        assert_abs_diff_eq!([rho, p][..], [0.820_782_68, 0.088_587_01][..], epsilon = 1e-8);
    }

    #[test]
    fn unrelated_values_pass_about_once_in_twenty_however_much_the_seed_decides() {
        for weight in [0.0, 1.0, 10.0] {
            let passes = |trial: &u64| {
                let draw = |it| Stream::new(*trial, Purpose::Regression, it).normals(12);
                let arm = |arm: u64| {
                    let (own, common) = (draw(arm), draw(9));
                    let value = |at: usize| f64::from(own[at] + weight * common[at]);
                    (0..6).map(|seed| (Some(seed), [value(seed), value(seed + 6)])).collect()
                };
                spearman_within(&[0, 1, 2, 3].map(arm)).unwrap().1 < 0.05
            };
            let count = (0..1000).filter(passes).count();
            assert!((25..75).contains(&count), "{weight}: {count}");
        }
    }
}
