//! How fast a series forgets its past.

use crate::statistics::mean;

const MAX_LAG: usize = 200;

/// Σ xₜ xₜ₊τ / Σ xₜ² of the centred `series`, for τ from 0 to half its length. `None` if it is constant.
pub(super) fn autocorrelation(series: &[f64]) -> Option<Vec<f64>> {
    let centre = mean(series);
    // Scaled, so that the squares of tiny values do not vanish.
    let size = series.iter().map(|it| (it - centre).abs()).fold(0.0, f64::max);
    (size > 0.0).then_some(())?;
    let centred: Vec<f64> = series.iter().map(|it| (it - centre) / size).collect();
    let sum = |lag: usize| centred.iter().zip(&centred[lag..]).map(|(a, b)| a * b).sum::<f64>();
    let squares = sum(0);
    Some((0..=MAX_LAG.min(series.len() / 2)).map(|lag| sum(lag) / squares).collect())
}

/// The factor λ by which an autocorrelation C, found from so many `values`, shrinks at each lag.
///
/// It is the least-squares slope of C(τ + 1) on C(τ), up to the first lag at which white noise
/// could give C. No C exceeds C(0), so λ is below 1.
pub(super) fn rate(autocorrelation: &[f64], values: usize) -> Option<f64> {
    let noise = (2.0 / (values as f64).sqrt()).min(1.0);
    let pairs = autocorrelation.windows(2).take_while(|it| it[0].abs() >= noise);
    let [products, squares] = pairs.fold([0.0; 2], |[products, squares], it| {
        [products + it[0] * it[1], squares + it[0] * it[0]]
    });
    (squares > 0.0).then(|| (products / squares).abs())
}
