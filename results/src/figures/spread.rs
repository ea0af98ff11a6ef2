//! Several runs' values, summed up along an axis.

use flatlab_shared::statistics::Sample;

/// Several runs' values at one place along an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The place.
    pub at: f64,
    /// Their mean.
    pub mean: f64,
    /// The least and the greatest.
    pub range: [f64; 2],
}

/// Sums up the `points` that share an x, in rising order of x. Where any of them overflowed there
/// is no mean, since one without it would flatter the rest.
pub fn spreads(points: impl IntoIterator<Item = [f64; 2]>) -> Vec<Spread> {
    let mut points: Vec<[f64; 2]> = points.into_iter().collect();
    points.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let spread = |points: &[[f64; 2]]| {
        let values: Vec<f64> = points.iter().map(|it| it[1]).collect();
        let mean = Sample::of(&values)?.mean;
        let range = [f64::min, f64::max].map(|end| values.iter().copied().fold(mean, end));
        let range = if mean.is_finite() { range } else { [f64::NAN; 2] };
        Some(Spread { at: points[0][0], mean, range })
    };
    points.chunk_by(|a, b| a[0] == b[0]).filter_map(spread).collect()
}
