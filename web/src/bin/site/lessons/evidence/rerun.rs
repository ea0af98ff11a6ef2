//! flatlab's own study on CIFAR-100, beside the paper's.

use flatlab_results::chart::{Axis, Kind, Mark, Plot, Rows};
use flatlab_results::colour::{Colour, GREY, ORANGE};
use flatlab_results::digits::{figure, percent, significant};
use flatlab_web::chart::Chart;
use flatlab_web::lessons::published::{PermutationTest, RESNET18_ACCURACY};
use leptos::prelude::*;

use crate::parts::{Takeaway, captioned};

/// What `compare` found in `findings/cifar100`. The first two arms are SGD and FSFP.
const STUDY: Study = include!(concat!(env!("OUT_DIR"), "/study.rs"));
/// FSFP's mean less SGD's in the paper's Table 6, which lists no single runs.
const PAPER_NLL_GAIN: f64 = 1.5724 - 1.7395;

struct Study {
    width: &'static str,
    images: &'static str,
    epochs: &'static str,
    arms: &'static [Arm],
}

struct Arm {
    method: &'static str,
    /// For each of [`MAIN`].
    main: [Outcome; 2],
    /// The means of ECE, absolute and normalised sharpness, and the flip rate.
    others: [f64; 4],
}

struct Outcome {
    mean: f64,
    runs: &'static [f64],
    gain: Option<Gain>,
}

/// An arm less SGD, paired by seed.
struct Gain {
    size: f64,
    interval: [f64; 2],
    detectable: f64,
    holm_p: f64,
}

/// One of the two metrics that the study's plan tests.
#[derive(Clone, Copy)]
struct Metric {
    place: usize,
    name: &'static str,
    /// From a stored value to a shown one.
    scale: f64,
    /// Of a value, and of a difference.
    units: [&'static str; 2],
    decimals: usize,
}

const MAIN: [Metric; 2] = [
    Metric { place: 0, name: "Test accuracy", scale: 100.0, units: ["%", "points"], decimals: 2 },
    Metric { place: 1, name: "Test NLL", scale: 1.0, units: ["nats"; 2], decimals: 3 },
];

impl Arm {
    /// The controls keep the names that commands know them by.
    fn name(&self) -> String {
        if self.method.contains('-') { self.method.into() } else { self.method.to_uppercase() }
    }
}

fn paper_accuracy() -> PermutationTest {
    let [sgd, fsfp] = [0, 1].map(|it| RESNET18_ACCURACY.methods[it].1);
    PermutationTest::of(&fsfp, &sgd, 0).expect("the paper's runs vary")
}

fn scales() -> Rows {
    let paper = paper_accuracy().means.map(|it| percent(it / 100.0));
    let own = [1, 0].map(|it| percent(STUDY.arms[it].main[0].mean));
    let row = |[source, width, images, epochs]: [&str; 4], [fsfp, sgd]: [String; 2]| {
        [source.into(), width.into(), images.into(), epochs.into(), sgd, fsfp]
    };
    Rows::new(
        ["Source", "Width", "Images", "Epochs", "SGD", "FSFP"],
        [
            row(["The paper", "64", "50000", "200"], paper),
            row(["flatlab", STUDY.width, STUDY.images, STUDY.epochs], own),
        ],
    )
}

fn runs(metric: Metric) -> Plot {
    let (mut names, mut marks) = (Vec::new(), Vec::new());
    for arm in STUDY.arms {
        let (row, outcome) = (names.len() as f64, &arm.main[metric.place]);
        let colour = Colour::of_method(arm.method);
        let points = (-2..).zip(outcome.runs);
        let points = points.map(|(step, run)| [metric.scale * run, row + 0.1 * f64::from(step)]);
        marks.push(Kind::Dots.of("Runs", colour, points));
        marks.push(Kind::Ticks.of("Mean", colour, [[metric.scale * outcome.mean, row]]));
        names.push(arm.name());
    }
    let x = Axis::new(format!("{} ({})", metric.name, metric.units[0]));
    Plot { x, y: Axis::names("Method", names), marks }
}

fn gains(metric: Metric) -> Plot {
    let (mut names, mut marks) = (Vec::new(), vec![Mark::vertical("", GREY, 0.0)]);
    let mut add = |name: String, colour: Colour, kind: Kind, size: f64, ends: &[f64]| {
        let row = names.len() as f64;
        marks.push(Kind::Intervals.of("95% interval", colour, ends.iter().map(|&it| [it, row])));
        marks.push(kind.of("Difference", colour, [[size, row]]));
        names.push(name);
    };
    let (name, paper) = ("Paper’s FSFP".into(), paper_accuracy().welch);
    match metric.place {
        0 => add(name, ORANGE, Kind::Rings, paper.difference, &paper.interval),
        _ => add(name, ORANGE, Kind::Rings, PAPER_NLL_GAIN, &[]),
    }
    for arm in STUDY.arms {
        if let Some(gain) = &arm.main[metric.place].gain {
            let (colour, ends) =
                (Colour::of_method(arm.method), gain.interval.map(|it| metric.scale * it));
            add(arm.name(), colour, Kind::Dots, metric.scale * gain.size, &ends);
        }
    }
    let x = Axis::new(format!("Difference from SGD ({})", metric.units[1]));
    Plot { x, y: Axis::names("Method", names), marks }
}

fn verdict(metric: Metric) -> Option<String> {
    let gain = STUDY.arms[1].main[metric.place].gain.as_ref()?;
    let [size, low, high, detectable] =
        [gain.size, gain.interval[0], gain.interval[1], gain.detectable]
            .map(|it| format!("{:.*}", metric.decimals, metric.scale * it).replace('-', "−"));
    let found = if gain.holm_p < 0.05 { "A real difference" } else { "No detectable difference" };
    Some(format!(
        "{found}: in flatlab’s runs, FSFP less SGD is {size} {}, with a 95% interval from {low} to \
         {high}. These runs would usually have found {detectable}.",
        metric.units[1]
    ))
}

fn others() -> Rows {
    let row = |arm: &Arm| {
        let [ece, absolute, normalised, flips] = arm.others;
        let [absolute, normalised] = [absolute, normalised].map(|it| significant(it, 3));
        [arm.name(), figure(ece), absolute, normalised, percent(flips)]
    };
    let header = ["Method", "ECE", "Absolute sharpness", "Normalised sharpness", "Flip rate"];
    Rows::new(header, STUDY.arms.iter().map(row))
}

pub fn view() -> impl IntoView {
    let charts = |metric: Metric| {
        let titles = ["flatlab’s runs", "the paper’s gain and flatlab’s"];
        let [each, gain] = titles.map(|it| format!("{}: {it}", metric.name));
        view! {
            <div class="grid">
                <Chart title=each plot=runs(metric) />
                <Chart title=gain plot=gains(metric) />
            </div>
            <p class="verdict">{verdict(metric)}</p>
        }
    };
    view! {
        <h2>"Does the gain come back in a smaller study?"</h2>
        <p class="lead">
            "flatlab ran the paper’s recipe on a narrower ResNet-18 and a part of CIFAR-100. SAM, whose \
             benefit is well known, shows what so small a study can see. Two controls keep FSFP’s noise \
             and drop its reasoning: fsfp-random takes any trial, and logit-noise pushes in any \
             direction. NLL is the loss on the test images, so less is better."
        </p>
        <div class="stack rerun">
            {captioned("The two studies of ResNet-18, and their test accuracy", scales())}
            {MAIN.into_iter().map(charts).collect_view()}
            {captioned("Other means in flatlab’s runs", others())}
            <Takeaway text="Even SAM gains no detectable accuracy here, so look at the NLL. There SAM stands \
                         out, while FSFP lands where SGD and plain noise do. That does not refute the \
                         paper: a larger network, trained for longer on more images, may behave otherwise." />
        </div>
    }
}
