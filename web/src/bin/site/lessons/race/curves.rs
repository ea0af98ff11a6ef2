//! The race's charts. A curve has a faint line for every run, and a bold one for each method's mean.

use std::time::Duration;

use flatlab_results::chart::{Axis, Kind, Plot};
use flatlab_results::colour::{Colour, GREY};
use flatlab_results::page::series::spreads;
use flatlab_web::chart::Chart;
use flatlab_web::lessons::race::{EpochMetrics, METHODS, Picture, Run};
use leptos::prelude::*;

/// The mean goes as far as all of a method's runs have got.
fn curve(picture: &Picture, y: Axis, value: fn(&EpochMetrics) -> f64) -> Plot {
    let series = |run: &Run| -> Vec<_> {
        run.history.iter().map(|it| [it.epoch.into(), value(it)]).collect()
    };
    let (mut singles, mut means) = (Vec::new(), Vec::new());
    for method in METHODS {
        let (name, colour) = (method.to_uppercase(), Colour::of_method(method));
        let runs = || picture.runs.iter().filter(|it| it.method == method);
        singles.extend(
            runs()
                .map(|it| Kind::Faint.of(format!("{name}, seed {}", it.seed), colour, series(it))),
        );
        let all: Vec<_> = runs().filter(|it| !it.has_diverged).map(series).collect();
        let shortest = all.iter().map(Vec::len).min().unwrap_or(0);
        let points = spreads(all.iter().flat_map(|it| &it[..shortest]).copied());
        means.push(Kind::Line.of(name, colour, points.into_iter().map(|it| [it.at, it.mean])));
    }
    let x = Axis::count("Epoch").covering([0.0, picture.epochs.into()]);
    Plot { x, y, marks: [singles, means].concat() }
}

fn correlations(picture: &Picture) -> Plot {
    let bars = |(side, run): (f64, &Run)| {
        let points = (0..).zip(&run.correlations).map(|(class, &it)| [f64::from(class) + side, it]);
        Kind::Bars(0.25).of(run.method.to_uppercase(), Colour::of_method(&run.method), points)
    };
    let classes = (0..picture.runs[0].correlations.len()).map(|it| it.to_string()).collect();
    let marks = [-0.25, 0.0, 0.25].into_iter().zip(&picture.runs).map(bars).collect();
    Plot { x: Axis::names("Class", classes), y: Axis::new("Size of correlation"), marks }
}

/// Runs fill different bins, so this shows the first seed's alone.
fn reliability(picture: &Picture) -> Plot {
    let dots = |run: &Run| {
        Kind::Dots.of(
            run.method.to_uppercase(),
            Colour::of_method(&run.method),
            run.reliability.clone(),
        )
    };
    let ideal = Kind::Dashed.of("", GREY, [[0.0; 2], [1.0; 2]]);
    let marks = [ideal].into_iter().chain(picture.runs[..METHODS.len()].iter().map(dots)).collect();
    Plot { x: Axis::percent("Confidence"), y: Axis::percent("Right"), marks }
}

type Drawing = fn(&Picture) -> Plot;

const CHARTS: [(&str, Drawing); 8] = [
    ("Test accuracy", |it| curve(it, Axis::percent("Right"), |it| it.test_accuracy)),
    ("Training loss", |it| curve(it, Axis::new("Nats").logarithmic(), |it| it.train_loss)),
    ("Flip rate at ε = 0.1", |it| curve(it, Axis::percent("Test predictions"), |it| it.flip_rate)),
    ("Absolute sharpness", |it| {
        curve(it, Axis::new("Rise of the loss (nats)"), |it| it.absolute_sharpness)
    }),
    ("R_flat", |it| curve(it, Axis::new("Largest correlation"), |it| it.r_flat)),
    ("Correlations now, first seed", correlations),
    ("Calibration error", |it| curve(it, Axis::percent("ECE"), |it| it.test_ece)),
    ("Calibration now, first seed", reliability),
];

pub fn view(picture: Memo<Option<Picture>>) -> impl IntoView {
    let chart = |(title, draw): (&'static str, Drawing)| {
        let plot = RwSignal::new(Plot::default());
        let redraw = move || {
            let drawn = picture.try_with_untracked(|it| it.as_ref().map(draw));
            plot.try_set(drawn.flatten().unwrap_or_default());
        };
        // Each in a task of its own: all eight in one would hold up the controls.
        Effect::new(move |_| picture.with(|_| set_timeout(redraw, Duration::ZERO)));
        view! { <Chart title plot height=190.0 /> }
    };
    view! { <div class="grid">{CHARTS.into_iter().map(chart).collect_view()}</div> }
}
