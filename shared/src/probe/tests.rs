//! Reference values are NumPy's and SciPy's, in float64.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::algorithm::{Noise, Probe};
use super::flip::flip_probability;
use super::*;
use crate::numbers::Numbers;
use crate::random::{Purpose, Stream};

fn draws(seed: u64, count: usize, scale: f64) -> Vec<f64> {
    let draws = Stream::new(seed, Purpose::InitialWeights, 0).normals(count);
    draws.iter().map(|&draw| f64::from(draw) * scale).collect()
}

fn surveyed(classes: usize, logits: &[f64], settings: &Settings) -> Survey {
    survey(&Numbers::decoded(classes, logits.to_vec()), settings, None, &mut |_| {}).unwrap()
}

fn probed(classes: usize, logits: &[f64], noise: &[f64]) -> Probe {
    Probe::of(logits, classes, Noise::Given(&Numbers::decoded(classes, noise.to_vec())))
}

#[test]
fn a_small_example_gives_the_values_computed_with_numpy() {
    let logits = [[2.0, 1.9, 0.0], [0.0, 1.0, 0.95], [1.0, 0.0, 3.0]].concat();
    let noise = [
        [-0.1, 0.1, 0.0, 0.0, -0.1, 0.1, 0.1, 0.0, 0.0],
        [0.1, 0.0, -0.1, 0.2, 0.1, 0.0, 0.0, -0.1, -0.3],
        [0.0, 0.05, 0.1, 0.1, 0.1, 0.0, 0.0, 0.0, 0.2],
    ]
    .concat();
    let probe = probed(3, &logits, &noise);
    assert_eq!(probe.flips, [2, 0, 0]);
    assert_eq!((probe.selected_trial, probe.worst_class), (1, 2));
    let signed = [0.026_913_8, 0.012_973_0, -0.086_590_6];
    assert_abs_diff_eq!(probe.signed[..], signed[..], epsilon = 1e-7);
    assert_abs_diff_eq!(probe.r_flat(), 0.086_590_6, epsilon = 1e-7);
    let gradient = [
        [-0.001_083_82, -0.000_980_68, 0.002_064_49],
        [0.0, 0.0, 0.0],
        [-0.009_635_73, -0.003_544_79, 0.013_180_52],
    ];
    let found = probe.gradient(&logits, Noise::Given(&Numbers::decoded(3, noise)));
    assert_abs_diff_eq!(found[..], gradient.concat()[..], epsilon = 1e-8);
}

#[test]
fn a_tie_after_the_noise_goes_to_the_lowest_class() {
    assert_eq!(probed(3, &[0.0, 1.0, 0.0], &[1.0, 0.0, 0.0, 0.0, 0.0, 1.0]).flips, [1, 0]);
}

#[test]
fn flip_probabilities_are_those_of_the_integral() {
    let one_ahead = [vec![0.3], vec![0.0; 99]].concat();
    for (row, expected) in
        [(&[0.1, 0.0][..], 0.239_750_1), (&[0.2, 0.1, 0.0], 0.271_249_0), (&one_ahead, 0.322_142_7)]
    {
        assert_abs_diff_eq!(flip_probability(row, 0.1), expected, epsilon = 1e-7);
    }
    assert_relative_eq!(
        flip_probability(&[1.0, 0.0], 0.1),
        7.6873e-13,
        epsilon = 0.0,
        max_relative = 1e-5
    );
    // Among k equal logits, each is as likely as the others to come out on top.
    for classes in [2, 4, 1000, 100_000] {
        let expected = 1.0 - 1.0 / classes as f64;
        assert_abs_diff_eq!(flip_probability(&vec![0.0; classes], 0.1), expected, epsilon = 1e-8);
    }
}

#[test]
fn a_two_class_row_flips_with_the_normal_tail_probability_however_small() {
    for lead in (0..3000).map(|step| f64::from(step) * 0.0173) {
        let (found, expected) = (flip_probability(&[0.0, lead], 1.0), libm::erfc(lead / 2.0) / 2.0);
        assert_relative_eq!(found, expected, epsilon = 0.0, max_relative = 1e-6);
    }
}

#[test]
fn a_masked_class_counts_for_nothing() {
    let masked = f64::NEG_INFINITY;
    assert_eq!(flip_probability(&[masked, 0.1, 0.0], 0.1), flip_probability(&[0.1, 0.0], 0.1));
    let survey = surveyed(2, &[masked, 1.0], &Settings { noise: 100.0, ..Settings::default() });
    assert_eq!((survey.expected_flips(), survey.correlations[0]), (0.0, 0.0));
    assert_eq!(survey.flips, [0; 20]);
}

#[test]
fn without_noise_nothing_flips() {
    let survey = surveyed(2, &[1.0, 1.0], &Settings { noise: 0.0, ..Settings::default() });
    assert_eq!([survey.expected_flips(), survey.r_flat, survey.expected_r_flat], [0.0; 3]);
}

#[test]
fn expected_r_flat_is_that_of_the_integral() {
    let batch = |class_of: fn(usize) -> usize| -> Vec<f64> {
        (0..12_800).map(|at| if class_of(at / 100) == at % 100 { 100.0 } else { 0.0 }).collect()
    };
    for (logits, expected) in [
        (vec![0.0; 12_800], 0.000_242_80),
        (batch(|row| row % 100), 0.002_602_20),
        (batch(|_| 7), 0.007_052_37),
    ] {
        let found = surveyed(100, &logits, &Settings::default()).expected_r_flat;
        assert_abs_diff_eq!(found, expected, epsilon = 1e-8);
    }
}

#[test]
fn shifting_a_row_changes_nothing() {
    for seed in 0..10 {
        let (logits, shifts) = (draws(seed, 50 * 7, 0.3), draws(seed + 100, 50, 1000.0));
        let shifted: Vec<f64> =
            logits.iter().enumerate().map(|(at, z)| z + shifts[at / 7]).collect();
        let [before, after] = [logits, shifted].map(|it| surveyed(7, &it, &Settings::default()));
        assert_eq!(before.flips, after.flips);
        assert_abs_diff_eq!(before.correlations[..], after.correlations[..], epsilon = 1e-12);
        assert_abs_diff_eq!(before.expected_flips(), after.expected_flips(), epsilon = 1e-7);
    }
}

#[test]
fn permuting_the_classes_permutes_the_result() {
    for seed in 0..10 {
        let mut order: Vec<usize> = (0..7).collect();
        order.shuffle(&mut Stream::new(seed, Purpose::BatchOrder, 0).rng());
        let permute = |values: &[f64]| -> Vec<f64> {
            values.chunks(7).flat_map(|row| order.iter().map(|&class| row[class])).collect()
        };
        let (logits, noise) = (draws(seed, 30 * 7, 0.3), draws(seed + 100, 5 * 30 * 7, 0.1));
        let (before, after) =
            (probed(7, &logits, &noise), probed(7, &permute(&logits), &permute(&noise)));
        assert_eq!((&before.flips, before.worst_class), (&after.flips, order[after.worst_class]));
        assert_abs_diff_eq!(permute(&before.signed)[..], after.signed[..], epsilon = 1e-15);
        let chances = [&logits[..7], &permute(&logits[..7])].map(|it| flip_probability(it, 0.1));
        assert_abs_diff_eq!(chances[0], chances[1], epsilon = 1e-15);
    }
}

#[test]
fn sampled_flips_and_r_flat_agree_with_their_expectations() {
    for (seed, classes, spread) in [(0, 2, 0.2), (1, 11, 0.3), (2, 301, 1.0)] {
        // With one trial nothing is selected.
        let settings = Settings { trials: 1, batch_size: 8, seed, ..Settings::default() };
        let survey = surveyed(classes, &draws(seed, 8000 * classes, spread), &settings);
        let variance: f64 =
            survey.rows.iter().map(|it| it.flip_probability * (1.0 - it.flip_probability)).sum();
        let counted = survey.flips[0] as f64;
        assert_abs_diff_eq!(counted, survey.expected_flips(), epsilon = 4.0 * variance.sqrt());
        assert_relative_eq!(survey.r_flat, survey.expected_r_flat, max_relative = 0.08);
    }
}

#[test]
fn no_perturbation_inside_the_certificate_flips_a_row_and_one_just_outside_does() {
    let mut rng = Stream::new(0, Purpose::BatchOrder, 0).rng();
    for seed in 0..200 {
        let logits = draws(seed, 5, 1.0);
        let row = surveyed(5, &logits, &Settings::default()).rows[0];
        let worst =
            |size: f64| (0..5).map(move |it| if it == row.prediction { -size } else { size });
        let inside = row.certificate() * (1.0 - 1e-9);
        let random = (0..50).map(|_| rng.random_range(-inside..inside));
        let noise: Vec<f64> =
            worst(inside * (1.0 + 1e-8)).chain(worst(inside)).chain(random).collect();
        assert_eq!(probed(5, &logits, &noise).flips, [vec![1], vec![0; 11]].concat());
    }
}

#[test]
fn a_short_last_batch_counts_for_flips_but_not_for_r_flat() {
    let logits = draws(0, 257 * 3, 0.1);
    let [whole, full] =
        [257, 256].map(|rows| surveyed(3, &logits[..rows * 3], &Settings::default()));
    assert_eq!(whole.batches.iter().map(|it| it.rows).collect::<Vec<_>>(), [128, 128, 1]);
    assert_eq!((whole.r_flat, &whole.correlations), (full.r_flat, &full.correlations));
    assert!(whole.flips.iter().sum::<usize>() > full.flips.iter().sum());
}
