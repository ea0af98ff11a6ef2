//! The picture and the words for each stage of Algorithm 1.

use flatlab_results::chart::{Axis, Kind, Mark, Plot};
use flatlab_results::colour::{BLUE, Colour, GREY, ORANGE, RED};
use flatlab_results::digits::figure;
use flatlab_web::chart::Chart;
use flatlab_web::lessons::batch::Picture;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Predict,
    Shake,
    Choose,
    Correlate,
    Push,
}

pub const STAGES: &[(Stage, &str)] = &[
    (Stage::Predict, "1 Predict"),
    (Stage::Shake, "2 Shake"),
    (Stage::Choose, "3 Choose"),
    (Stage::Correlate, "4 Correlate"),
    (Stage::Push, "5 Push"),
];
const CLASSES: [&str; 6] = ["A", "B", "C", "D", "E", "F"];

pub fn view(stage: Signal<Stage>, picture: Memo<Option<Picture>>) -> impl IntoView {
    let chart = move |title: &'static str, plot: fn(&Picture) -> Plot| {
        let plot = Signal::derive(move || picture.read().as_ref().map(plot).unwrap_or_default());
        view! { <Chart title plot height=380.0 /> }.into_any()
    };
    let table = move |table: fn(&Picture) -> AnyView| {
        (move || picture.read().as_ref().map(table)).into_any()
    };
    view! {
        <p class="narration">
            {move || picture.read().as_ref().map_or("Starting the network…".into(), |it| words(stage.get(), it))}
        </p>
        {move || match stage.get() {
            Stage::Predict => table(probabilities),
            Stage::Shake => table(flipped),
            Stage::Choose => chart("Flips in each trial", trials),
            Stage::Correlate => chart("Correlation of each class", correlations),
            Stage::Push => table(push),
        }}
    }
}

fn words(stage: Stage, it: &Picture) -> String {
    let (chosen, worst) = (it.selected_trial, CLASSES[it.worst_class]);
    match stage {
        Stage::Predict => {
            "The network turns each example’s logits into a probability for every class.".into()
        }
        Stage::Shake => format!(
            "In each of {} trials, every logit gets fresh noise. In all, {} predictions flip.",
            it.flips.len(),
            it.flips.iter().sum::<usize>()
        ),
        Stage::Choose => {
            match it.flips.iter().filter(|&&flips| flips == it.flips[chosen]).count() {
                1 => format!("Trial {chosen} has the fewest flips, so its noise is kept."),
                ties => format!(
                    "{ties} trials tie for the fewest flips. The first of them, trial {chosen}, is kept."
                ),
            }
        }
        Stage::Correlate => format!(
            "For each class, multiply that noise by the probability, and average over the batch. \
             Class {worst} is furthest from zero, and its size is the penalty: R_flat = {}.",
            figure(it.r_flat)
        ),
        Stage::Push => format!(
            "The penalty pushes each logit the way that shrinks class {worst}’s correlation: up where the \
             number is positive, and down where it is negative. The push is −λ times R_flat’s gradient."
        ),
    }
}

fn bars(names: [&str; 2], values: impl Iterator<Item = f64>, chosen: usize) -> Vec<Mark> {
    let points = values.enumerate().map(|(place, value)| [place as f64, value]);
    let (picked, rest): (Vec<_>, Vec<_>) = points.partition(|it| it[0] == chosen as f64);
    // A dot shows the chosen bar even where it has no height.
    let dot = Kind::Dots.of("", ORANGE, picked.clone());
    vec![
        Kind::Bars(0.8).of(names[0], GREY, rest),
        Kind::Bars(0.8).of(names[1], ORANGE, picked),
        dot,
    ]
}

fn trials(it: &Picture) -> Plot {
    Plot {
        x: Axis::count("Trial"),
        y: Axis::count("Predictions flipped").covering([0.0, 4.0]),
        marks: bars(
            ["Other trials", "Chosen"],
            it.flips.iter().map(|&it| it as f64),
            it.selected_trial,
        ),
    }
}

fn correlations(it: &Picture) -> Plot {
    Plot {
        x: Axis::names("Class", CLASSES.map(String::from).into()),
        y: Axis::new("Mean of noise × probability").covering([-it.r_flat, it.r_flat]),
        marks: bars(
            ["Other classes", "Largest in size"],
            it.correlations.iter().copied(),
            it.worst_class,
        ),
    }
}

/// A cell's text, and the colour and strength of its shading.
type Cell = (String, Colour, f64);

fn probabilities(it: &Picture) -> AnyView {
    let cell = |row: usize, class: usize| {
        let probability = it.probabilities[row][class];
        (format!("{:.0}%", 100.0 * probability), BLUE, probability)
    };
    heat_map("Probability of each class", it, CLASSES.map(String::from).into(), &cell)
}

fn flipped(it: &Picture) -> AnyView {
    let cell = |row: usize, trial: usize| match it.flipped[trial][row] {
        true => ("×".into(), RED, 1.0),
        false => (String::new(), GREY, 0.15),
    };
    heat_map(
        "Which predictions flip, trial by trial",
        it,
        (0..it.flips.len()).map(|it| it.to_string()).collect(),
        &cell,
    )
}

fn push(it: &Picture) -> AnyView {
    let largest = it.push.iter().flatten().fold(f64::MIN_POSITIVE, |most, it| it.abs().max(most));
    let cell = |row: usize, class: usize| {
        let push = it.push[row][class];
        (
            format!("{:.0}", (1e6 * push).round() + 0.0),
            if push < 0.0 { BLUE } else { ORANGE },
            push.abs() / largest,
        )
    };
    heat_map("Push on each logit, in millionths", it, CLASSES.map(String::from).into(), &cell)
}

/// A shaded table with a row for each example.
fn heat_map(
    title: &'static str,
    it: &Picture,
    columns: Vec<String>,
    cell: &dyn Fn(usize, usize) -> Cell,
) -> AnyView {
    let row = |(row, &label): (usize, &u32)| {
        let cells = (0..columns.len()).map(|column| {
            let (text, colour, strength) = cell(row, column);
            view! { <td style=format!("background:{colour}{:02x}", (135.0 * strength) as u8)>{text}</td> }
        });
        view! { <tr><th scope="row">{format!("{row} ({})", CLASSES[label as usize])}</th>{cells.collect_view()}</tr> }
    };
    let body = it.labels.iter().enumerate().map(row).collect_view();
    let header = columns.into_iter().map(|it| view! { <th scope="col">{it}</th> }).collect_view();
    view! {
        <figure>
            <figcaption>{title}</figcaption>
            <div class="scroll" tabindex="0">
                <table class="heat" aria-label=title>
                    <thead><tr><th scope="col">"Example (class)"</th>{header}</tr></thead>
                    <tbody>{body}</tbody>
                </table>
            </div>
        </figure>
    }
    .into_any()
}
