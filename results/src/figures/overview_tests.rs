//! The main chart, from runs whose differences are known.

use super::overview;
use crate::chart::{Figure, Kind};
use crate::comparison::{Comparison, compare};
use crate::render::parts;
use crate::runs::{Results, Run, Seed};

/// Each arm lies above SGD by its number of points, and by −1, 0 and 1 more on the three seeds.
fn study(arms: &[(&str, f64)]) -> Comparison {
    let mut runs = Vec::new();
    for &(method, lead) in [("sgd", 0.0)].iter().chain(arms) {
        runs.extend((0..3).map(|seed| {
            let own = if method == "sgd" { 0.0 } else { lead + seed as f64 - 1.0 };
            Run {
                method: method.into(),
                family: method.split('-').next().unwrap().into(),
                seed: Some(Seed::Number(seed)),
                metrics: [("test_accuracy".into(), 0.5 + own / 100.0)].into(),
                ..Run::default()
            }
        }));
    }
    compare(&Results { metrics: vec!["test_accuracy".into()], runs, ..Results::default() }, None)
        .unwrap()
}

fn figures(comparison: &Comparison) -> Vec<Figure> {
    let part = parts(comparison).into_values().next().unwrap();
    overview::figures(&part, *part.headline().unwrap(), &overview::colours(comparison))
}

#[test]
fn a_difference_is_drawn_in_points_with_its_interval_and_stands_alone() {
    let comparison = study(&[("sam", 10.0)]);
    let [figure] = &figures(&comparison)[..] else { panic!("there is one chart") };
    let ends = &figure.plot.marks.iter().find(|it| it.kind == Kind::Intervals).unwrap().points;
    // 10 ± 4.303 / √3.
    approx::assert_abs_diff_eq!([ends[0][0], ends[1][0]][..], [7.516, 12.484][..], epsilon = 1e-3);
    let svg = overview::svg(&comparison).unwrap();
    for text in [
        ">Test accuracy: difference from SGD<",
        ">Difference, in percentage points<",
        ">95% interval<",
        ">Significant<",
        ">SAM<",
        "seeds",
    ] {
        assert!(svg.contains(text), "{text} is not in {svg}");
    }
}

#[test]
fn two_swept_settings_make_a_grid_with_each_arm_in_its_place() {
    let figures = figures(&study(&[
        ("fsfp-lambda=10-noise=0.1", 30.0),
        ("fsfp-lambda=10-noise=1", -20.0),
        ("fsfp-lambda=2-noise=0.1", 1.0),
        ("fsfp-lambda=2-noise=1", 2.0),
        ("sam", 3.0),
    ]));
    let [grid, rest] = &figures[..] else { panic!("there is a grid, and a row for SAM") };
    let marks = |kind| grid.plot.marks.iter().filter(move |it| it.kind == kind);
    let cells = marks(Kind::Text).map(|it| (it.points[0], it.remarks[0].lines().next()));
    // ε runs along the bottom, and λ down the side in the order of its numbers.
    let expected =
        [([0., 1.], "+30.00*"), ([1., 1.], "−20.00*"), ([0., 0.], "+1.00"), ([1., 0.], "+2.00")];
    assert_eq!(Vec::from_iter(cells), expected.map(|(at, text)| (at, Some(text))));
    assert_eq!(marks(Kind::Frames).count(), 2);
    assert_eq!(rest.rows.as_ref().unwrap().body[0][..2], ["SAM", "+3.00"]);
}
