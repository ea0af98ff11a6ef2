//! flatlab's own study on CIFAR-100, beside the paper's.

use flatlab_results::chart::{Axis, Kind, Mark, Plot, Rows};
use flatlab_results::colour::{Colour, GREY, ORANGE};
use flatlab_results::comparison::Published;
use flatlab_results::digits::{percent, significant};
use flatlab_web::chart::Chart;
use flatlab_web::lessons::published::{PermutationTest, RESNET18_ACCURACY};
use leptos::prelude::*;

use crate::parts::{Takeaway, captioned};

/// What `compare` found in `findings/cifar100-full`.
const STUDY: Study = include!(concat!(env!("OUT_DIR"), "/study.rs"));

struct Study {
    width: &'static str,
    epochs: &'static str,
    weight_decay: &'static str,
    /// SGD, FSFP and SAM.
    arms: [Arm; 3],
}

struct Arm {
    method: &'static str,
    /// For each of [`MAIN`].
    main: [Outcome; 2],
    /// The means of absolute, normalised and worst-case sharpness, and of the top eigenvalue.
    sharpness: [f64; 4],
    flip_rate: f64,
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

impl Metric {
    fn paper_mean(self, method: &str) -> f64 {
        Published::resnet18_means(method).expect("the paper ran every arm")[self.place]
    }

    fn paper_gain(self) -> f64 {
        self.paper_mean("fsfp") - self.paper_mean("sgd")
    }

    fn signed(self, value: f64) -> String {
        format!("{:+.*}", self.decimals, self.scale * value).replace('-', "−")
    }
}

fn scales() -> Rows {
    let sizes = [
        ["Width", "64", STUDY.width],
        ["Epochs", "200", STUDY.epochs],
        ["Weight decay", "0.0005", STUDY.weight_decay],
    ];
    let accuracies = STUDY.arms.map(|arm| {
        let name = format!("{}’s accuracy", arm.method.to_uppercase());
        [name, percent(MAIN[0].paper_mean(arm.method)), percent(arm.main[0].mean)]
    });
    let rows = sizes.map(|it| it.map(String::from)).into_iter().chain(accuracies);
    Rows::new(["Study", "The paper", "flatlab"], rows)
}

/// The paper lists single runs, and so allows an interval, for accuracy alone.
fn paper_interval(metric: Metric) -> Vec<f64> {
    if metric.place != 0 {
        return Vec::new();
    }
    let [sgd, fsfp] = [0, 1].map(|it| RESNET18_ACCURACY.methods[it].1);
    PermutationTest::of(&fsfp, &sgd, 0).expect("the paper's runs vary").welch.interval.into()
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
        names.push(arm.method.to_uppercase());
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
    let paper = metric.scale * metric.paper_gain();
    add("Paper’s FSFP".into(), ORANGE, Kind::Rings, paper, &paper_interval(metric));
    for arm in STUDY.arms {
        if let Some(gain) = &arm.main[metric.place].gain {
            let (colour, ends) =
                (Colour::of_method(arm.method), gain.interval.map(|it| metric.scale * it));
            add(arm.method.to_uppercase(), colour, Kind::Dots, metric.scale * gain.size, &ends);
        }
    }
    let x = Axis::new(format!("Difference from SGD ({})", metric.units[1]));
    Plot { x, y: Axis::names("Method", names), marks }
}

fn verdict(metric: Metric) -> Option<String> {
    let [_, fsfp, sam] = STUDY.arms.map(|it| it.main.into_iter().nth(metric.place)?.gain);
    let (fsfp, sam) = (fsfp?, sam?);
    let [own, control] = [&fsfp, &sam].map(|gain| {
        let [size, low, high] =
            [gain.size, gain.interval[0], gain.interval[1]].map(|it| metric.signed(it));
        format!("{size} {} (95% interval {low} to {high})", metric.units[1])
    });
    let found = if fsfp.holm_p < 0.05 { "A real difference" } else { "No detectable difference" };
    Some(format!(
        "{found}: in flatlab’s runs, FSFP less SGD is {own}, where the paper has {}. SAM less SGD \
         is {control}. These runs would usually have found a difference of {:.*} {} for FSFP.",
        metric.signed(metric.paper_gain()),
        metric.decimals,
        metric.scale * fsfp.detectable,
        metric.units[1]
    ))
}

fn flatness() -> Rows {
    let row = |name: &str, [sgd, fsfp, sam]: [String; 3]| [name.into(), sgd, fsfp, sam];
    let names = ["Absolute", "Normalised", "Worst-case", "Top eigenvalue"];
    let sharpness = names
        .into_iter()
        .enumerate()
        .map(|(place, name)| row(name, STUDY.arms.map(|it| significant(it.sharpness[place], 3))));
    let flips = row("Flip rate", STUDY.arms.map(|it| percent(it.flip_rate)));
    Rows::new(["Measure", "SGD", "FSFP", "SAM"], sharpness.chain([flips]))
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
        <h2>"Does the gain come back in flatlab’s study?"</h2>
        <p class="lead">
            "flatlab trained a narrower ResNet-18 on the same 50,000 images of CIFAR-100, for fewer \
             epochs and with more weight decay. SAM, whose benefit is well known, shows what a study of \
             this size can see. NLL is the loss on the test images, so less is better."
        </p>
        <div class="stack rerun">
            {captioned("The two studies of ResNet-18, and their test accuracy", scales())}
            {MAIN.into_iter().map(charts).collect_view()}
            {captioned("Mean sharpness and flip rate in flatlab’s runs", flatness())}
            <p class="soft">
                "Lower means flatter, or steadier. FSFP’s models are not detectably flatter or \
                 steadier than SGD’s."
            </p>
            <Takeaway text="SAM gains in accuracy and in NLL, so this study can see a benefit. FSFP \
                         shows none, though its interval leaves room for a small one. That does not \
                         refute the paper: a wider network, trained for longer, may behave otherwise." />
        </div>
    }
}
