//! The FSFP probe (the paper's Algorithm 1) in plain f64: shake the logits, count flips, correlate.
//!
//! This is the definition. Training uses the tensor twin in `method/fsfp.rs`, tested against it.

use crate::Result;
use crate::error::require;
use crate::metrics::{Logits, Softmax, argmax};

/// One batch's probe, with its working. Every tie goes to the lowest index.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Probe {
    /// For each trial, how many rows changed their top class.
    pub(crate) flips: Vec<usize>,
    /// The trial with the fewest flips, t*.
    pub(crate) selected_trial: usize,
    /// For each class, the size of the correlation between that trial's noise and the predictions.
    pub(crate) correlations: Vec<f64>,
    /// The class with the largest correlation, j*.
    pub(crate) worst_class: usize,
    /// That largest correlation.
    pub(crate) r_flat: f64,
    /// ∂R_flat/∂logits, row after row, with the noise held constant.
    pub(crate) gradient: Vec<f64>,
}

/// Probes `logits` with the given `noise`: trials × rows × classes values, already scaled by ε.
pub(crate) fn probe(logits: &Logits, noise: &[f32]) -> Result<Probe> {
    let [rows, classes] = logits.shape();
    require!(
        !noise.is_empty() && noise.len().is_multiple_of(rows * classes),
        "{} noise values do not fill trials of {rows} × {classes}",
        noise.len()
    );
    let trials: Vec<&[f32]> = noise.chunks_exact(rows * classes).collect();
    let flips: Vec<usize> = trials.iter().map(|it| count_flips(logits, it)).collect();
    let selected_trial = argmax(flips.iter().map(std::cmp::Reverse));
    let sigma = |row: usize, class: usize| f64::from(trials[selected_trial][row * classes + class]);

    let mut probabilities = Vec::with_capacity(rows * classes);
    for row in logits.rows() {
        let softmax = Softmax::of(row);
        probabilities.extend(row.iter().map(|&logit| softmax.probability(logit)));
    }
    let p = |row: usize, class: usize| probabilities[row * classes + class];
    let signed: Vec<f64> = (0..classes)
        .map(|j| (0..rows).map(|i| sigma(i, j) * p(i, j)).sum::<f64>() / rows as f64)
        .collect();
    let correlations: Vec<f64> = signed.iter().map(|s| s.abs()).collect();
    let worst = argmax(correlations.iter());

    // The paper's Eq. 12 leaves out this sign, which the absolute value brings in.
    let sign = f64::from(signed[worst] > 0.0) - f64::from(signed[worst] < 0.0);
    let gradient = (0..rows)
        .flat_map(|i| (0..classes).map(move |j| (i, j)))
        .map(|(i, j)| {
            sign * sigma(i, worst) * p(i, worst) * (f64::from(j == worst) - p(i, j)) / rows as f64
        })
        .collect();
    Ok(Probe {
        flips,
        selected_trial,
        r_flat: correlations[worst],
        correlations,
        worst_class: worst,
        gradient,
    })
}

fn count_flips(logits: &Logits, noise: &[f32]) -> usize {
    let noise_rows = noise.chunks_exact(logits.shape()[1]);
    let flipped = logits.rows().zip(noise_rows).filter(|(row, noise)| {
        let shaken = row.iter().zip(*noise).map(|(&z, &s)| f64::from(z) + f64::from(s));
        argmax(shaken) != argmax(row.iter())
    });
    flipped.count()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    fn example() -> (Logits, Vec<f32>) {
        let logits = [[2.0, 1.9, 0.0], [0.0, 1.0, 0.95], [1.0, 0.0, 3.0]];
        let noise = [
            [-0.1, 0.1, 0.0, 0.0, -0.1, 0.1, 0.1, 0.0, 0.0],
            [0.1, 0.0, -0.1, 0.2, 0.1, 0.0, 0.0, -0.1, -0.3],
            [0.0, 0.05, 0.1, 0.1, 0.1, 0.0, 0.0, 0.0, 0.2],
        ];
        (Logits::new(logits.concat(), 3).unwrap(), noise.concat())
    }

    #[test]
    fn a_small_example_gives_the_values_computed_with_numpy() {
        let (logits, noise) = example();
        let probe = probe(&logits, &noise).unwrap();
        assert_eq!(probe.flips, [2, 0, 0]);
        assert_eq!((probe.selected_trial, probe.worst_class), (1, 2));
        let correlations = [0.026_913_8, 0.012_973_0, 0.086_590_6];
        assert_abs_diff_eq!(probe.correlations[..], correlations[..], epsilon = 1e-7);
        assert_abs_diff_eq!(probe.r_flat, 0.086_590_6, epsilon = 1e-7);
        let gradient = [
            [-0.001_083_82, -0.000_980_68, 0.002_064_49],
            [0.0, 0.0, 0.0],
            [-0.009_635_73, -0.003_544_79, 0.013_180_52],
        ];
        assert_abs_diff_eq!(probe.gradient[..], gradient.concat()[..], epsilon = 1e-8);
    }

    #[test]
    fn noise_of_another_shape_is_refused() {
        let (logits, noise) = example();
        assert!(probe(&logits, &noise[1..]).is_err());
        assert!(probe(&logits, &[]).is_err());
    }
}
