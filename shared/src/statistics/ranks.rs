//! What depends on order alone: Holm's correction, and Spearman's correlation.

use super::t_test::two_sided;

fn ascending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}

/// Each p-value, raised so that the chance of any false finding among them all stays at its level.
pub fn holm(ps: &[f64]) -> Vec<f64> {
    let (mut adjusted, mut floor) = (vec![0.0; ps.len()], 0.0f64);
    for (smaller, index) in ascending(ps).into_iter().enumerate() {
        floor = floor.max(ps[index] * (ps.len() - smaller) as f64).min(1.0);
        adjusted[index] = floor;
    }
    adjusted
}

/// Ranks about their middle. Equal values share the mean of theirs.
fn centred_ranks(values: &[f64]) -> Vec<f64> {
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for ties in ascending(values).chunk_by(|&a, &b| values[a] == values[b]) {
        let rank = below as f64 + (ties.len() as f64 - values.len() as f64) / 2.0;
        ties.iter().for_each(|&index| ranks[index] = rank);
        below += ties.len();
    }
    ranks
}

/// ρ and its two-sided p-value by the t approximation, given three pairs or more that vary.
pub fn spearman(pairs: &[[f64; 2]]) -> Option<(f64, f64)> {
    let [x, y] =
        [0, 1].map(|side| centred_ranks(&pairs.iter().map(|it| it[side]).collect::<Vec<_>>()));
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let rho = dot(&x, &y) / (dot(&x, &x) * dot(&y, &y)).sqrt();
    (pairs.len() >= 3 && rho.is_finite()).then_some(())?;
    let (rho, df) = (rho.clamp(-1.0, 1.0), (pairs.len() - 2) as f64);
    let p =
        if rho.abs() == 1.0 { 0.0 } else { two_sided(rho * (df / (1.0 - rho * rho)).sqrt(), df)? };
    // Of the n! orders, the one seen and its mirror are at least this extreme.
    let least = (1..=pairs.len()).fold(2.0, |chance, factor| chance / factor as f64);
    Some((rho, p.max(least)))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn holm_matches_a_case_worked_by_hand() {
        let adjusted = holm(&[0.04, 0.01, 0.03, 0.9]);
        assert_abs_diff_eq!(adjusted[..], [0.09, 0.04, 0.09, 0.9][..], epsilon = 1e-15);
        assert_eq!(holm(&[0.6, 0.7]), [1.0, 1.0]);
    }

    #[test]
    fn spearman_gives_scipys_figures_with_ties() {
        let (rho, p) =
            spearman(&[[1.0, 5.0], [2.0, 6.0], [3.0, 7.0], [4.0, 8.0], [5.0, 7.0]]).unwrap();
        assert_abs_diff_eq!([rho, p][..], [0.820_782_68, 0.088_587_01][..], epsilon = 1e-8);
        assert_eq!(spearman(&[[1.0, 5.0], [2.0, 6.0], [3.0, 9.0]]), Some((1.0, 1.0 / 3.0)));
        assert_eq!(spearman(&[[1.0, 5.0], [2.0, 5.0], [3.0, 5.0]]), None);
    }
}
