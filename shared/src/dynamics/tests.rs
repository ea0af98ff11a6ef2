//! Expected values come from closed forms, or from NumPy and SciPy in float64.

use approx::{assert_abs_diff_eq, assert_relative_eq};

use super::*;
use crate::random::{Purpose, Stream};

fn orbit(s: f64, lr: f64, start: f64) -> Orbit {
    Orbit::of(Map { s, lr }, start, Orbit::BURN_IN, Orbit::STEPS).unwrap()
}

#[test]
fn orbits_have_numpys_attractors_and_exponents() {
    for ((s, lr, start), period, attractor, lyapunov) in [
        ((1.0, 1.0, 0.3), 1, &[0.5][..], -0.980_829),
        ((3.0, 0.01, 0.1), 1, &[0.076_256_7], -1.810_708),
        ((3.0, 0.02, 0.08), 2, &[0.063_663_5, 0.099_652_9], -0.552_776),
        ((4.0, 0.015, 0.3), 2, &[0.264_191_5, 0.360_610_0], -0.738_094),
        ((4.0, 0.02, 0.3), 4, &[], -0.493_590),
    ] {
        let found = orbit(s, lr, start);
        assert_eq!((found.period, found.attractor.len()), (Some(period), period), "{s} at {lr}");
        assert_abs_diff_eq!(found.attractor[..attractor.len()], attractor, epsilon = 1e-7);
        assert_abs_diff_eq!(found.lyapunov.unwrap(), lyapunov, epsilon = 1e-6);
    }
    let chaotic = orbit(4.0, 0.025, 0.3);
    assert_eq!((chaotic.period, chaotic.verdict().as_str()), (None, "chaos"));
    assert_abs_diff_eq!(chaotic.lyapunov.unwrap(), 0.55, epsilon = 0.04);
    let escaped = orbit(4.0, 0.04, 0.3);
    assert!(escaped.diverged && escaped.attractor.is_empty() && escaped.lyapunov.is_none());
}

#[test]
fn the_largest_curvatures_are_numpys() {
    for (s, expected) in [(1.0, 6.0), (3.0, 702.0), (4.0, 2688.0)] {
        let bends = (0..=1000).map(|it| Map { s, lr: 0.0 }.loss(f64::from(it) / 1e3)[2].abs());
        assert_abs_diff_eq!(bends.fold(0.0, f64::max), expected, epsilon = 1e-9);
    }
}

#[test]
fn a_minimum_holds_until_two_over_its_own_curvature_and_a_slow_orbit_has_no_period_yet() {
    // With s = 1, ℓ″(½) is 5/8, so the threshold is 3.2.
    assert_eq!(
        [3.19, 3.21].map(|lr| orbit(1.0, lr, 0.49).verdict()),
        ["a fixed point", "divergence"]
    );
    // At 3.1999, only starts within 0.002 of it are drawn in.
    for lr in [1e-10, 3.1999] {
        assert_eq!(orbit(1.0, lr, 0.499).verdict(), "no cycle yet", "{lr}");
    }
    // At 1.6 the map's derivative is exactly 0 there.
    assert!(orbit(1.0, 1.6, 0.49).lyapunov.is_some_and(|it| it.is_finite() && it < -30.0));
}

#[test]
fn a_diagrams_column_sums_up_its_starts_orbits() {
    let window =
        Window { lr: [0.005, 0.035], rates: 7, starts: 23, steps: 60, ..Window::whole(4.0) };
    let columns = Diagram::of(window).unwrap().columns;
    for Column { lr, diverged, lyapunov, points, visits } in &columns {
        let (map, starts) =
            (Map { s: 4.0, lr: *lr }, (0..23).map(|it| (f64::from(it) + 0.5) / 23.0));
        let bounded: Vec<f64> = starts.filter(|&it| map.path(it).nth(60).is_some()).collect();
        assert_eq!(*diverged, 23 - bounded.len());
        let exponents =
            bounded.iter().map(|&it| Orbit::of(map, it, 30, 30).unwrap().lyapunov.unwrap());
        let ends = [f64::min, f64::max].map(|end| exponents.clone().reduce(end).unwrap());
        assert_abs_diff_eq!(lyapunov.unwrap()[..], ends[..], epsilon = 1e-9);
        let visited = bounded.iter().flat_map(|&it| map.path(it).skip(31).take(30));
        let visited: Vec<f64> = visited.filter(|it| (0.0..=1.0).contains(it)).collect();
        assert_eq!(visits.iter().sum::<u32>() as usize, visited.len());
        assert!(points.is_sorted() && points.iter().all(|it| visited.contains(it)));
    }
    assert!(columns[6].diverged > 0);
    // The orbit from 0.3 is chaotic at 0.025, and escapes at 0.04.
    assert!((0.025..0.04).contains(&Window::whole(4.0).lr[1]));
}

fn series(runs: impl IntoIterator<Item = Vec<f64>>, run_up: usize) -> Series {
    let runs = runs.into_iter().map(|losses| Losses { name: "a".into(), losses }).collect();
    Series { runs, run_up, ..Series::default() }
}

fn normals(seed: u64, count: usize) -> impl Iterator<Item = f64> {
    Stream::new(seed, Purpose::Regression, 9).normals(count).into_iter().map(f64::from)
}

#[test]
fn three_short_runs_give_the_figures_worked_by_hand() {
    // After the run-up, each is its mean of 0, 1 or 3, plus (−1, 1, −1, 1).
    let run = |mean: f64| vec![9.0 * mean, mean - 1.0, mean + 1.0, mean - 1.0, mean + 1.0];
    let risk =
        Risk { train_loss: 1.0, examples: 200, loss_cap: Some(5.0), delta: 2.0 * (-4f64).exp() };
    let all = Series { risk: Some(risk), ..series([0.0, 1.0, 3.0].map(run), 1) };
    let found = all.stability().unwrap();
    assert_eq!((found.runs, found.pairs, found.beta), (3, 3, Some(2.0)));
    assert_eq!(found.autocorrelation, [1.0, -0.75, 0.5]);
    assert_abs_diff_eq!(
        all.running_averages()[2][..],
        [2.0, 3.0, 8.0 / 3.0, 3.0][..],
        epsilon = 1e-12
    );
    // Without each run in turn β is 2, 3 and 1; t(2) at 97.5% is 4.302653.
    let reach = (4.302_653 * (4f64 / 3.0).sqrt() / 2.0).exp();
    assert_relative_eq!(
        found.beta_interval.unwrap()[..],
        [2.0 / reach, 2.0 * reach][..],
        max_relative = 1e-5
    );
    let Generalisation { gap, bound, vacuous } = found.generalisation.unwrap();
    assert_abs_diff_eq!(
        [gap, bound.unwrap()][..],
        [1.0 / 3.0, 2.0 + 4.04 * 20.0][..],
        epsilon = 1e-9
    );
    assert_eq!(vacuous, Some(true));

    // The highest loss after the run-up is 4.
    for (loss_cap, cause) in [(None, "--loss-cap"), (Some(3.9), "exceeds the loss cap")] {
        let found =
            Series { risk: Some(Risk { loss_cap, ..risk }), ..all.clone() }.stability().unwrap();
        assert_eq!(found.generalisation, Some(Generalisation { gap, bound: None, vacuous: None }));
        assert!(found.notes.concat().contains(cause), "{:?}", found.notes);
    }
}

#[test]
fn the_intervals_of_beta_and_of_a_ratio_hold_the_truth_nineteen_times_in_twenty() {
    // Two standard normal draws are 2/√π apart on average.
    let truth = std::f64::consts::FRAC_2_SQRT_PI;
    let draw = |seed: u64, runs: usize, scale: f64| {
        series(normals(seed, runs).map(|it| vec![scale * it]), 0).stability().unwrap()
    };
    for runs in [5, 10] {
        let hits = (0..300).fold([0, 0], |[betas, ratios], seed| {
            let (one, other) = (draw(seed, runs, 1.0), draw(seed + 1000, runs, 3.0));
            let holds = |ends: Option<[f64; 2]>, value: f64| {
                i32::from(ends.is_some_and(|it| it[0] < value && value < it[1]))
            };
            [
                betas + holds(one.beta_interval, truth),
                ratios + holds(Ratio::all(&[Some([&other, &one])])[0].unwrap().interval, 3.0),
            ]
        });
        assert!(hits.iter().all(|it| (272..=297).contains(it)), "{runs} runs: {hits:?}");
    }
}

#[test]
fn a_simulated_ar1_series_gives_back_its_rate() {
    for (rate, tolerance) in [(0.0, 0.03), (0.3, 0.03), (0.8, 0.02), (0.95, 0.01), (-0.6, 0.03)] {
        let run = |seed: u64| {
            let next = |last: &mut f64, noise: f64| {
                *last = rate * *last + noise;
                Some(5.0 + *last)
            };
            normals(seed, 5000).scan(0.0, next).collect()
        };
        let found = series((0..4).map(run), 200).stability().unwrap();
        assert_abs_diff_eq!(found.mixing_rate.unwrap(), f64::abs(rate), epsilon = tolerance);
        assert_abs_diff_eq!(found.autocorrelation[2], rate * rate, epsilon = 0.03);
    }
}

#[test]
fn a_single_run_or_a_constant_one_has_what_can_be_had_and_says_why() {
    let single = series([vec![1.0, 3.0, 2.0, 5.0]], 0).stability().unwrap();
    assert_eq!((single.pairs, single.beta, single.autocorrelation.len()), (0, None, 3));
    assert!(single.notes[0].contains("single run"));
    let constant = series([0.1, 0.1, 0.1].map(|it| vec![it; 7]), 0).stability().unwrap();
    assert_eq!(
        (constant.beta, constant.beta_interval, constant.mixing_rate),
        (Some(0.0), None, None)
    );
    assert!(
        constant.autocorrelation.is_empty()
            && constant.notes.concat().contains("3 of 3 are constant")
    );
    let refusal = series([vec![1.0; 7]], 7).stability().unwrap_err().to_string();
    assert!(refusal.contains("run-up of 7") && refusal.contains("7 epochs"), "{refusal}");
}

#[test]
fn sets_of_one_name_stay_apart_and_keep_their_own_baselines() {
    let named = |name: &str, baseline: Option<&str>| Series {
        name: name.into(),
        baseline: baseline.map(Into::into),
        ..Series::default()
    };
    let mut all = Dynamics::from(vec![named("sgd", None)]);
    all.append(vec![named("sgd", None), named("sam", Some("sgd"))].into());
    assert_eq!(all.series[1..], [named("sgd (2)", None), named("sam (2)", Some("sgd (2)"))]);
}

fn linear(examples: Examples, width: usize, share: f64) -> Linear {
    Linear::of(&Regression::new(examples, width, 0).unwrap(), |largest| share * largest, 1500)
        .unwrap()
}

#[test]
fn a_linear_models_limit_rate_and_largest_step_are_those_of_gradient_descent() {
    // With more examples than weights, the kernel is singular.
    for (count, inputs, share) in [(5, 12, 0.5), (5, 12, 0.99), (12, 3, 0.3)] {
        let found = linear(Examples::drawn(count, inputs, 0).unwrap(), 0, share);
        let (predicted, measured) = (&found.predicted, &found.measured);
        assert_eq!(found.rank, count.min(inputs + 1));
        assert_abs_diff_eq!(predicted.limit[..], measured.limit[..], epsilon = 1e-6);
        assert_relative_eq!(predicted.rate.unwrap(), measured.rate.unwrap(), max_relative = 1e-3);
        assert_relative_eq!(
            predicted.largest_step.unwrap(),
            measured.largest_step.unwrap(),
            max_relative = 1e-3
        );
        for (a, b) in predicted.losses.iter().zip(&measured.losses) {
            assert_relative_eq!(a.unwrap(), b.unwrap(), epsilon = 1e-12, max_relative = 1e-6);
        }
    }
}

#[test]
fn a_linear_model_diverges_however_little_its_step_is_too_large() {
    let diverges = |share| linear(Examples::drawn(10, 16, 0).unwrap(), 0, share).measured.diverged;
    assert_eq!([0.9999, 1.0001].map(diverges), [false, true]);
}

#[test]
fn a_line_through_two_points_has_the_spectrum_and_limit_worked_by_hand() {
    // Φ = [[2, 1], [−2, 1]], so ΦΦᵀ = [[5, −3], [−3, 5]].
    let examples = || Examples::of_columns(&[&[2.0, -2.0], &[7.0, -5.0]]).unwrap();
    let found = linear(examples(), 0, 0.4);
    assert_abs_diff_eq!(found.spectrum[..], [8.0, 2.0][..], epsilon = 1e-12);
    assert_abs_diff_eq!(found.predicted.limit[..], [3.0, 1.0][..], epsilon = 1e-12);
    assert_abs_diff_eq!(
        [found.lr, found.predicted.rate.unwrap()][..],
        [0.1, 0.8][..],
        epsilon = 1e-12
    );
    for (share, diverged) in [(0.999, false), (1.001, true), (1e200, true)] {
        let Linear { predicted, measured, .. } = linear(examples(), 0, share);
        assert_eq!([predicted.diverged, measured.diverged], [diverged; 2], "{share}");
    }
}

#[test]
fn a_networks_gradient_is_its_finite_difference_and_a_wider_one_is_more_linear() {
    let examples = || Examples::drawn(3, 4, 0).unwrap();
    let model = Regression::new(examples(), 2, 0).unwrap();
    let (_, descent) = model.descent(&model.initial);
    for (place, partial) in descent.iter().enumerate() {
        let [ahead, behind] = [1e-6, -1e-6].map(|step| {
            let mut weights = model.initial.clone();
            weights[place] += step;
            model.descent(&weights).0
        });
        assert_abs_diff_eq!((behind - ahead) / 2e-6, partial, epsilon = 1e-7);
    }
    let error = |width| {
        let model = Regression::new(examples(), width, 0).unwrap();
        Linear::of(&model, |largest| largest / 2.0, 200).unwrap().limit_error.unwrap()
    };
    let [narrow, wide] = [4, 400].map(error);
    assert!(wide < narrow / 3.0, "{narrow} and {wide}");
}
