//! For each control, the property that defines it. The adaptive λ needs whole steps, and is tested
//! in `training/tests.rs`.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use flatlab_kernels::test_device::{device, values};
use flatlab_kernels::transfer::upload;

use super::*;
use crate::method::fsfp::{self, Penalty, Probe};
use crate::probe::expectation::expected_largest;
use crate::random::{Purpose, Stream};

const LOGITS: [f32; 9] = [2.0, 1.9, 0.0, 0.0, 1.0, 0.95, 1.0, 0.0, 3.0];
/// These flip 0, 2 and 1 rows of [`LOGITS`].
const TRIALS: [[f32; 9]; 3] = [
    [0.1, 0.0, -0.1, 0.2, 0.1, 0.0, -0.2, -0.1, -0.3],
    [-0.1, 0.1, 0.0, 0.0, -0.1, 0.1, 0.1, 0.0, 0.0],
    [0.0, 0.05, 0.1, 0.1, 0.0, 0.2, 0.0, 0.0, 0.2],
];

fn probe_of(logits: &[f32], classes: usize, noise: &[f32], step: u64) -> Probe {
    let rows = logits.len() / classes;
    let z = upload(logits, &device()).reshape([rows, classes]);
    let noise = upload(noise, &device()).reshape([noise.len() / logits.len(), rows, classes]);
    Probe::new(z.clone(), softmax(z, 1), noise, 0.1, Stream::new(0, Purpose::Control, step))
}

fn probe(step: u64) -> Probe {
    probe_of(&LOGITS, 3, TRIALS.as_flattened(), step)
}

/// FSFP's gradient when `noise` is its only trial.
fn given(noise: [f32; 9]) -> Vec<f32> {
    values(fsfp::penalty(&probe_of(&LOGITS, 3, &noise, 0)).gradient)
}

/// How often, in 150 steps, `control` has each of the `gradients`. It must have one of them.
fn counts(control: fn(&Probe) -> Penalty, gradients: &[Vec<f32>]) -> Vec<usize> {
    let mut counts = vec![0; gradients.len()];
    for step in 0..150 {
        let found = values(control(&probe(step)).gradient);
        let is_it = |it: &Vec<f32>| approx::abs_diff_eq!(it[..], found[..], epsilon = 1e-7);
        counts[gradients.iter().position(is_it).unwrap()] += 1;
    }
    counts
}

#[test]
fn random_takes_each_trial_equally_often_whatever_it_flips() {
    // Binomial, with a mean of 50 and a standard deviation of 5.8.
    let counts = counts(random::penalty, &TRIALS.map(given));
    assert!(counts.iter().all(|it| (30..=70).contains(it)), "{counts:?}");
}

#[test]
fn worst_takes_the_trial_with_the_most_flips() {
    assert_eq!(values(probe(0).flips), [0.0, 2.0, 1.0]);
    let found = values(worst::penalty(&probe(0)).gradient);
    assert_abs_diff_eq!(found[..], given(TRIALS[1])[..], epsilon = 1e-7);
}

#[test]
fn sign_has_fsfps_gradient_or_its_opposite_equally_often() {
    let plus = given(TRIALS[0]);
    let minus = plus.iter().map(|it| -it).collect();
    // Binomial, with a mean of 75 and a standard deviation of 6.1.
    let counts = counts(sign::penalty, &[plus, minus]);
    assert!(counts.iter().all(|it| (55..=95).contains(it)), "{counts:?}");
}

#[test]
fn scalar_gives_every_class_the_first_columns_noise() {
    let found = values(scalar::penalty(&probe(0)).gradient);
    let spread = [0.1, 0.1, 0.1, 0.2, 0.2, 0.2, -0.2, -0.2, -0.2];
    assert_abs_diff_eq!(found[..], given(spread)[..], epsilon = 1e-7);
}

#[test]
fn logit_noise_keeps_only_the_norm_of_fsfps_gradient() {
    let draws = |step, count| Stream::new(1, Purpose::ProbeNoise, step).normals(count);
    let probe = |step| probe_of(&draws(0, 64 * 50), 50, &draws(1, 2 * 64 * 50), step);
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let original = values(fsfp::penalty(&probe(0)).gradient);
    let [first, second] = [0, 1].map(|step| values(logit_noise::penalty(&probe(step)).gradient));
    let square = dot(&original, &original);
    assert_relative_eq!(dot(&first, &first), square, epsilon = 0.0, max_relative = 1e-4);
    assert!(first.chunks(50).all(|row| row.iter().sum::<f32>().abs() < 1e-5 * square.sqrt()));
    // The cosine between independent directions has a standard deviation of 1/√3200 = 0.018.
    assert!([original, second].iter().all(|other| dot(&first, other).abs() < 0.07 * square));
}

#[test]
fn expected_has_the_closed_forms_value_and_the_plain_integrals_gradient() {
    let of = |logits: &[f32], classes| expected::penalty(&probe_of(logits, classes, logits, 0));
    let certain = |class: fn(usize) -> usize| -> Vec<f32> {
        (0..12_800).map(|at| if at % 100 == class(at / 100) { 200.0 } else { 0.0 }).collect()
    };
    // By SciPy's quadrature, for 128 rows of 100 classes.
    for (logits, expected) in [
        (vec![0.0; 12_800], 0.000_242_80),
        (certain(|row| row % 100), 0.002_602_2),
        (certain(|_| 0), 0.007_052_37),
    ] {
        let found = of(&logits, 100);
        assert_relative_eq!(values(found.r_flat)[0], expected, epsilon = 0.0, max_relative = 2e-4);
        assert!(values(found.gradient).iter().all(|it| it.is_finite()));
    }

    let plain = |at: usize, shift: f64| {
        let mut squares = [0.0; 3];
        for row in 0..3 {
            let moved =
                |place: usize| f64::from(LOGITS[place]) + if place == at { shift } else { 0.0 };
            let odds = [0, 1, 2].map(|class| moved(3 * row + class).exp());
            (0..3).for_each(|j| squares[j] += (odds[j] / odds.iter().sum::<f64>()).powi(2));
        }
        expected_largest(&squares.map(|it: f64| 0.1 * it.sqrt() / 3.0))
    };
    let gradients = (0..9).map(|at| ((plain(at, 1e-3) - plain(at, -1e-3)) / 2e-3) as f32);
    let gradients: Vec<f32> = gradients.collect();
    assert_abs_diff_eq!(values(of(&LOGITS, 3).gradient)[..], gradients[..], epsilon = 1e-6);
}

#[test]
fn smoothing_pulls_towards_nine_tenths_on_the_label_and_a_tenth_spread_evenly() {
    let rows = |values: &[f32]| -> Tensor<2> { upload(values, &device()).reshape([2, 4]) };
    let probabilities = rows(&[0.025, 0.925, 0.025, 0.025, 1.0, 0.0, 0.0, 0.0]);
    let grad_logits =
        smoothing::grad_logits(probabilities, rows(&[0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]));
    let expected = [0.0, 0.0, 0.0, 0.0, 0.0375, -0.0125, -0.0125, -0.0125];
    assert_abs_diff_eq!(values(grad_logits)[..], expected[..], epsilon = 1e-7);
}
