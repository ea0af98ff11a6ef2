//! What is held against what, and what counts as a run.

use approx::{assert_abs_diff_eq, assert_relative_eq};

use super::*;
use crate::page::{Record, series};
use crate::render::Format;
use crate::runs::*;

/// A run of an arm that is named as a study would: `sam lr=1` is `sam-lr=1`, of the family `sam`.
fn run(arm: &str) -> Run {
    let family = arm.split(' ').next().unwrap();
    let settings = arm.split(' ').filter_map(|it| it.split_once('='));
    let settings = [("method", family)].into_iter().chain(settings);
    Run {
        method: arm.replace(' ', "-"),
        family: family.into(),
        settings: settings.map(|(key, value)| (key.into(), value.into())).collect(),
        ..Run::default()
    }
}

fn scored(arm: &str, seed: &str, metrics: &[(&str, f64)]) -> Run {
    let metrics = metrics.iter().map(|&(name, value)| (name.into(), value)).collect();
    Run { seed: Some(Seed::Text(seed.into())), metrics, ..run(arm) }
}

fn compared(runs: Vec<Run>, baseline: Option<&str>) -> Comparison {
    let metrics = runs[0].metrics.keys().cloned().collect();
    compare(&Results { metrics, runs, ..Results::default() }, baseline).unwrap()
}

/// For each of `arms`, the place of its baseline.
fn baselines(arms: &[&str], baseline: Option<&str>) -> Vec<Option<usize>> {
    let arms = compared(arms.iter().map(|it| run(it)).collect(), baseline).arms;
    let place = |arm: &Arm| arms.iter().position(|it| Some(&it.method) == arm.baseline.as_ref());
    arms.iter().map(place).collect()
}

const GRID: [&str; 6] = [
    "sgd label-noise=0",
    "sgd label-noise=0.4",
    "fsfp label-noise=0 lambda=1",
    "fsfp label-noise=0 lambda=2",
    "fsfp label-noise=0.4 lambda=1",
    "fsfp label-noise=0.4 lambda=2",
];

#[test]
fn one_arm_of_a_grid_as_the_baseline_is_met_at_each_level_of_the_other_setting() {
    assert_eq!(baselines(&GRID, None), [None, None, Some(0), Some(0), Some(1), Some(1)]);
    for key in ["label-noise", "lr", "width", "Label Noise"].map(|it| it.replace(' ', "_")) {
        let grid = GRID.map(|it| it.replace("label-noise", &key));
        let found = baselines(&grid.each_ref().map(String::as_str), Some(&run(&grid[2]).method));
        assert_eq!(found, [Some(2), Some(4), None, Some(2), None, Some(4)], "{key}");
    }
    let named = Some("fsfp-label-noise=0-lambda=1");
    assert_eq!(baselines(&GRID[2..], named), [None, Some(0), None, Some(2)]);
    assert!(compared(GRID.map(run).into(), named).notes.is_empty());
}

#[test]
fn only_an_arm_that_differs_in_nothing_else_meets_a_baseline_with_other_labels() {
    assert_eq!(baselines(&[GRID[0], GRID[2], GRID[4]], None), [None, Some(0), None]);
    let notes = compared([GRID[0], GRID[4]].map(run).into(), None).notes;
    assert!(notes[0].starts_with("No test for fsfp-label-noise=0.4-lambda=1"), "{notes:?}");
    assert_eq!(baselines(&GRID[..2], Some("sgd-label-noise=0")), [None, Some(0)]);
}

#[test]
fn a_setting_of_one_method_parts_nothing_and_any_other_difference_is_told() {
    let arms = ["sgd lr=1", "sam lr=1 rho=0.05", "adam lr=0.001"];
    let plain = |arm| Run { method: run(arm).family, ..scored(arm, "0", &[("x", 1.0)]) };
    let found = compared(arms.map(plain).into(), None);
    let differences: Vec<String> = found.arms.iter().map(|it| it.differs_in.concat()).collect();
    assert_eq!((found.comparisons.len(), differences), (2, ["", "", "lr"].map(Into::into).into()));
    assert!(Format::Table.text(&found).contains("adam differs from SGD in lr."));
}

#[test]
fn a_sweeps_chart_has_the_level_of_each_lines_own_baseline() {
    let levels = |arms: &[&str], setting: &str| -> Vec<String> {
        let runs: Vec<Run> = arms.iter().map(|it| run(it)).collect();
        let records: Vec<Record> = runs.iter().cloned().map(Record::from).collect();
        let (sweeps, found) = (series::sweeps(&Vec::from_iter(&records)), compared(runs, None));
        let levels = series::levels(&sweeps[setting], &Vec::from_iter(&found.arms));
        levels.iter().map(|it| it.method.clone()).collect()
    };
    assert_eq!(levels(&GRID, "lambda"), ["sgd-label-noise=0", "sgd-label-noise=0.4"]);
    assert!(levels(&GRID, "label-noise").is_empty());
    assert!(levels(&[GRID[0], GRID[2], GRID[4]], "label-noise").is_empty());
}

#[test]
fn cost_is_that_of_the_whole_run() {
    let arms = [("sgd epochs=10", 2.0), ("long epochs=20", 1.7), ("unknown", 2.0)];
    let found = compared(arms.map(|(arm, it)| scored(arm, "0", &[(SECONDS, it)])).into(), None);
    let costs: Vec<_> = found.arms.iter().map(|it| it.cost_relative_to_baseline).collect();
    assert_eq!(costs, [None, Some(1.7), None]);
    assert!(Format::Table.full_text(&found).contains("(whole run 1.70×)"));
}

#[test]
fn runs_that_share_a_seed_count_as_one() {
    for name in [|seed: u8, _| seed.to_string(), |seed, it: u8| format!("{seed} without {it}")] {
        let difference = |seeds: u8| {
            // The seeds' mean differences are 1 and 3: mean 2, standard error 1.
            let runs = (0..seeds).flat_map(|seed| (0..3).map(move |copy| (seed, copy)));
            let runs = runs.flat_map(|(seed, copy)| {
                let gain = f64::from(2 * seed + copy);
                [("sgd", 5.0), ("sam", 5.0 + gain)]
                    .map(|(arm, value)| scored(arm, &name(seed, copy), &[("x", value)]))
            });
            compared(runs.collect(), None).comparisons.remove(0)
        };
        let (one, two) = (difference(1), difference(2));
        assert_eq!((one.counts, one.difference, one.holm_p), ([1, 1], Some(1.0), None));
        assert_eq!((two.counts, two.test), ([2, 2], Some(TestKind::Paired)));
        assert_relative_eq!(two.paired.unwrap().t, 2.0);
        assert!([one, two].iter().all(|it| it.note.unwrap().contains("share a seed")));
    }
}

#[test]
fn the_gap_is_ranked_within_arms_even_where_the_arms_lie_the_other_way() {
    let arms = (0..).zip(["sam", "fsfp", "sgd"]).flat_map(|(level, arm)| {
        (0..5).map(move |seed| {
            let (level, step) = (f64::from(10 * level), f64::from(seed));
            let metrics = [("flat", level), (GAP, level - step), ("sharpness", level + step)];
            scored(arm, &seed.to_string(), &metrics)
        })
    });
    let found = compared(arms.collect(), None);
    let [flat, sharpness] = &found.correlations[..] else { panic!("there are two measures") };
    assert_eq!((flat.rho, flat.holm_p), (None, None));
    // The arms repeat one order of five seeds, which 2 of 5! orders match. Pooled, Σd² is 3 × 40.
    let figures = [sharpness.rho, sharpness.holm_p, sharpness.pooled_rho].map(Option::unwrap);
    let expected = [-1.0, 2.0 / 120.0, 1.0 - 6.0 * 120.0 / (15.0 * 224.0)];
    assert_abs_diff_eq!(figures[..], expected[..], epsilon = 1e-12);
    assert!(Format::Table.text(&found).contains("The generalisation gap falls with sharpness."));
}
