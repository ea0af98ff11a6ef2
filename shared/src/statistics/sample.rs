//! Summaries of one set of values.

use serde::Serialize;

/// Far from overflowing, even squared and summed.
pub const MAX_VALUE: f64 = 1e100;

/// Some values' size, mean and spread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sample {
    /// How many there are.
    pub count: usize,
    /// Their mean.
    pub mean: f64,
    /// Their sample standard deviation, given two or more.
    pub sd: Option<f64>,
}

impl Sample {
    /// `None` if there are no `values`.
    pub fn of(values: &[f64]) -> Option<Self> {
        // Measured from the first, equal values have a spread of exactly 0.
        let (first, count) = (*values.first()?, values.len());
        let offset = values.iter().map(|it| it - first).sum::<f64>() / count as f64;
        let squares: f64 = values.iter().map(|it| (it - first - offset).powi(2)).sum();
        let sd = (count > 1).then(|| (squares / (count - 1) as f64).sqrt());
        Some(Self { count, mean: first + offset, sd })
    }

    /// That of its mean, given two values or more.
    pub fn standard_error(&self) -> Option<f64> {
        Some(self.sd? / (self.count as f64).sqrt())
    }
}

/// The middle of `values`, or NaN if there are none.
pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

/// The mean of `values`, or NaN if there are none.
pub(crate) fn mean(values: &[f64]) -> f64 {
    Sample::of(values).map_or(f64::NAN, |it| it.mean)
}
