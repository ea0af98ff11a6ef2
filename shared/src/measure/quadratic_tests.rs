//! Every measure on a quadratic, where its answer is known in closed form.

use std::future::ready;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use pollster::block_on;

use super::*;
use crate::metrics::Logits;
use crate::network::Slot;
use crate::random::{Purpose, Stream};

const BASE: f64 = 2.0;
/// A matrix's and a bias's number of values, squared norm and curvature.
const MATRIX: (f64, f64, f64) = (6.0, 19.25, 3.0);
const BIAS: (f64, f64, f64) = (2.0, 5.0, -0.5);
const WEIGHTS: [f32; 8] = [1.0, -2.0, 2.0, 0.5, 3.0, -1.0, 2.0, -1.0];

/// BASE + Σ (tilt × d + curvature × d² / 2), where d is a weight's distance from `WEIGHTS`.
struct Quadratic {
    tilt: f64,
    layout: Vec<Slot>,
    logits: Option<Logits>,
}

impl Quadratic {
    fn new(tilt: f64) -> Self {
        let mut layout = Vec::new();
        Slot::append(&mut layout, "weight".into(), &[2, 3]);
        Slot::append(&mut layout, "bias".into(), &[2]);
        Self { tilt, layout, logits: None }
    }

    fn take(&self, measure: &str, settings: Settings) -> Outcome {
        block_on(measure.parse::<Measure>().unwrap().take(self, &settings)).unwrap()
    }

    fn sharpness(&self, measure: &str, radius: f64, samples: usize) -> Sharpness {
        match self.take(measure, Settings { radius, samples, ..Settings::default() }) {
            Outcome::Sharpness(sharpness) => sharpness,
            other => panic!("{other:?}"),
        }
    }

    fn rises(&self, measure: &str) -> Vec<f64> {
        match self.take(measure, Settings { points: 3, span: 0.5, ..Settings::default() }) {
            Outcome::Slice(slice) => slice.losses.iter().map(|it| it.unwrap() - BASE).collect(),
            other => panic!("{other:?}"),
        }
    }
}

fn curvatures() -> impl Iterator<Item = f64> {
    [MATRIX.2; 6].into_iter().chain([BIAS.2; 2])
}

/// Each weight's distance and curvature.
fn terms(weights: &[f32]) -> impl Iterator<Item = (f64, f64)> {
    weights.iter().zip(WEIGHTS).map(|(weight, centre)| f64::from(weight - centre)).zip(curvatures())
}

impl Objective for Quadratic {
    fn weights(&self) -> &[f32] {
        &WEIGHTS
    }

    fn layout(&self) -> &[Slot] {
        &self.layout
    }

    fn loss(&self) -> f64 {
        BASE
    }

    fn predictions(&self) -> Option<&Logits> {
        self.logits.as_ref()
    }

    fn loss_at<'a>(&'a self, weights: &'a [f32]) -> Pending<'a, Option<f64>> {
        let rise: f64 = terms(weights).map(|(d, h)| self.tilt * d + h * d * d / 2.0).sum();
        Box::pin(ready(Ok(Some(BASE + rise))))
    }

    /// To the origin.
    fn loss_on_path(&self, share: f64) -> Option<Pending<'_, Option<f64>>> {
        let weights = WEIGHTS.map(|weight| weight * (1.0 - share as f32));
        // Turned over, so that it has a barrier.
        Some(Box::pin(async move { Ok(self.loss_at(&weights).await?.map(|loss| 100.0 - loss)) }))
    }

    fn gradient_at<'a>(&'a self, weights: &'a [f32]) -> Pending<'a, (Option<f64>, Vec<f32>)> {
        let gradient = terms(weights).map(|(d, h)| (self.tilt + h * d) as f32).collect();
        Box::pin(async { Ok((self.loss_at(weights).await?, gradient)) })
    }

    fn hessian_product_at<'a>(&'a self, _: &[f32], direction: &'a [f32]) -> Pending<'a, Vec<f32>> {
        Box::pin(ready(Ok(direction.iter().zip(curvatures()).map(|(v, h)| v * h as f32).collect())))
    }
}

const TRACE: f64 = MATRIX.0 * MATRIX.2 + BIAS.0 * BIAS.2;
/// wᵀHw.
const ALONG_WEIGHTS: f64 = MATRIX.1 * MATRIX.2 + BIAS.1 * BIAS.2;

#[test]
fn absolute_noise_raises_the_loss_by_half_the_trace_times_its_variance() {
    let found = Quadratic::new(0.0).sharpness("absolute", 0.1, 4000);
    let rises: Vec<f64> = found.losses.iter().map(|loss| loss.unwrap() - BASE).collect();
    // The mean's standard error is 1% of it.
    let mean = rises.iter().sum::<f64>() / 4000.0;
    assert_relative_eq!(mean, 0.01 * TRACE / 2.0, max_relative = 0.04);
    assert_eq!(found.value, rises.into_iter().reduce(f64::max));
}

#[test]
fn normalized_noise_moves_each_tensor_by_its_own_norm() {
    let found = Quadratic::new(0.0).sharpness("normalized", 0.1, 3).value.unwrap();
    assert_relative_eq!(found, 0.01 * ALONG_WEIGHTS / 2.0 / BASE, max_relative = 1e-4);
}

#[test]
fn adaptive_sharpness_is_the_rise_at_the_uphill_corner_of_its_box() {
    let found = Quadratic::new(-0.7).sharpness("adaptive", 0.1, 1).value.unwrap();
    // The sizes of the weights add up to 12.5.
    assert_relative_eq!(found, 0.7 * 0.1 * 12.5 + 0.01 * ALONG_WEIGHTS / 2.0, max_relative = 1e-5);
}

#[test]
fn the_hessian_has_the_curvatures_for_eigenvalues_and_their_sum_for_a_trace() {
    let Outcome::Curvature(found) = Quadratic::new(1.0).take("hessian", Settings::default()) else {
        panic!("another kind of outcome")
    };
    assert!(found.converged);
    assert_abs_diff_eq!(found.top_eigenvalue, MATRIX.2, epsilon = 1e-5);
    assert_abs_diff_eq!(found.least_eigenvalue, BIAS.2, epsilon = 1e-5);
    // Random signs read a diagonal matrix's trace exactly.
    assert_abs_diff_eq!(found.trace, TRACE, epsilon = 1e-9);
}

#[test]
fn the_worst_case_is_the_highest_point_on_its_sphere() {
    for tilt in [0.0, 0.01, -0.7] {
        // By symmetry, the matrix's six weights move alike, and so do the two biases.
        let rise = |step: i32| {
            let (sin, cos) = (f64::from(step) * 1e-4).sin_cos();
            let parts = [(MATRIX, 0.5 * cos), (BIAS, 0.5 * sin)];
            parts
                .map(|((count, _, h), d)| tilt * count.sqrt() * d + h * d * d / 2.0)
                .iter()
                .sum::<f64>()
        };
        let found = Quadratic::new(tilt).sharpness("worst-case", 0.5, 1);
        let expected = (0..62_832).map(rise).fold(0.0, f64::max);
        assert_relative_eq!(found.value.unwrap(), expected, max_relative = 1e-4);
        if tilt != 0.0 {
            let sams_step = tilt.abs() * 8f64.sqrt() * 0.5 + 0.25 * TRACE / 8.0 / 2.0;
            assert_relative_eq!(found.losses[0].unwrap() - BASE, sams_step, max_relative = 1e-4);
        }
    }
}

#[test]
fn the_spectrum_has_each_curvature_as_often_as_it_occurs_and_each_tensors_trace() {
    let Outcome::Spectrum(found) = Quadratic::new(1.0).take("spectrum", Settings::default()) else {
        panic!("another kind of outcome")
    };
    assert!(found.converged);
    assert_abs_diff_eq!(found.eigenvalues[..], Vec::from_iter(curvatures())[..], epsilon = 1e-5);
    let traces = Vec::from_iter(found.layers.iter().map(|it| (it.name.as_str(), it.trace)));
    assert_eq!((traces, found.trace), (vec![("weight", 18.0), ("bias", -1.0)], TRACE));
    // Each start weighs the two curvatures by the squares of its own parts.
    let share = |number: u64| {
        let start = Stream::new(0, Purpose::LanczosStart, number).normals(8);
        (vector::l2_norm(&start[6..]) / vector::l2_norm(&start)).powi(2)
    };
    let Density { eigenvalues, weights } = found.density;
    assert_abs_diff_eq!(eigenvalues[..], [BIAS.2, BIAS.2, MATRIX.2, MATRIX.2][..], epsilon = 1e-5);
    assert_abs_diff_eq!(weights[0] + weights[1], (share(0) + share(1)) / 2.0, epsilon = 1e-5);
    assert_abs_diff_eq!(weights.iter().sum::<f64>(), 1.0, epsilon = 1e-9);
}

#[test]
fn a_parabolas_barrier_is_an_eighth_of_its_curvature_whatever_its_tilt() {
    let Outcome::Path(found) = Quadratic::new(3.0).take("path", Settings::default()) else {
        panic!("another kind of outcome")
    };
    assert_eq!((found.offsets.len(), found.offsets[0], found.offsets[20]), (21, 0.0, 1.0));
    assert_relative_eq!(found.barrier.unwrap(), ALONG_WEIGHTS / 8.0, max_relative = 1e-5);
}

#[test]
fn a_slice_is_a_parabola_as_steep_as_the_matrix_is_long_and_leaves_the_bias() {
    let rise = 0.25 * MATRIX.1 * MATRIX.2 / 2.0;
    let found = Quadratic::new(0.0).rises("slice");
    assert_abs_diff_eq!(found[..], [rise, 0.0, rise][..], epsilon = 1e-5);
}

#[test]
fn a_surface_is_that_parabola_along_both_axes() {
    let (rise, found) = (0.25 * MATRIX.1 * MATRIX.2 / 2.0, Quadratic::new(0.0).rises("surface"));
    assert_abs_diff_eq!([1, 3, 5, 7].map(|edge| found[edge])[..], [rise; 4][..], epsilon = 1e-5);
    // The directions' cross term has opposite signs in neighbouring corners.
    assert_abs_diff_eq!(found[0] + found[2], 4.0 * rise, epsilon = 1e-5);
    assert!((found[0] - 4.0 * rise).abs() > 1e-2, "both directions are the same");
}

#[test]
fn flips_are_those_of_the_predictions_and_are_refused_without_any() {
    let (mut objective, flips) = (Quadratic::new(0.0), "flips".parse::<Measure>().unwrap());
    let refusal = block_on(flips.take(&objective, &Settings::default())).unwrap_err();
    assert!(refusal.to_string().contains("needs a classifier's logits"));
    objective.logits = Some(Logits::new(vec![0.1, 0.0], 2).unwrap());
    let Outcome::Figures(found) = objective.take("flips", Settings::default()) else {
        panic!("another kind of outcome")
    };
    // Φ(−γ / (ε√2)) with γ = ε.
    assert_abs_diff_eq!(found["flip_rate"], 0.239_750_1, epsilon = 1e-6);
    assert_abs_diff_eq!(found["median_margin"], 0.1, epsilon = 1e-7);
}
