//! A decision boundary, as it is learnt.

mod sketch;

use flatlab_results::chart::{Axis, Kind, Plot};
use flatlab_results::colour::BLUE;
use flatlab_results::digits::{figure, percent};
use flatlab_web::bind;
use flatlab_web::chart::Chart;
use flatlab_web::controls::{Choice, Notice, Seed, Slider, button, within};
use flatlab_web::lessons::points::Shape;
use flatlab_web::lessons::{Request, Scene, boundary};
use flatlab_web::link::{self, Link};
use flatlab_web::table::AsTable;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use sketch::Sketch;

use crate::decision_plot::{self, DecisionPlot};
use crate::lesson::Lesson;
use crate::parts::{LinkNotice, NOISES, RATES, Takeaway, figures};
use crate::training::{Training, kind};

pub const LESSON: Lesson = Lesson {
    route: "boundary",
    name: "Boundary",
    question: "Where does a network’s answer flip?",
    lead: "A small network is learning to tell the colours apart. The red band marks the places where \
           noise on its logits would change its answer. Click or tap the picture to add points.",
    view,
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Start {
    Spirals,
    Moons,
    Rings,
    Blank,
}

const STARTS: &[(Start, &str)] = &[
    (Start::Spirals, "Spirals"),
    (Start::Moons, "Moons"),
    (Start::Rings, "Rings"),
    (Start::Blank, "Blank"),
];
const PENS: &[(u32, &str)] = &[(0, "Blue"), (1, "Orange"), (2, "Green")];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    points: Start,
    lr: f64,
    noise: f64,
    seed: u32,
    pen: u32,
    drawn: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { points: Start::Spirals, lr: 0.1, noise: 1.0, seed: 0, pen: 0, drawn: String::new() }
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        within(RATES, self.lr)
            && within(NOISES, self.noise)
            && (self.pen as usize) < PENS.len()
            && sketch::points(&self.drawn).is_some()
    }
}

impl Settings {
    fn scene(&self) -> boundary::Scene {
        let shape = match self.points {
            Start::Spirals => Some(Shape::Spirals),
            Start::Moons => Some(Shape::Moons),
            Start::Rings => Some(Shape::Rings),
            Start::Blank => None,
        };
        let drawn = sketch::points(&self.drawn).unwrap_or_default();
        boundary::Scene { shape, drawn, lr: self.lr, seed: self.seed }
    }
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    let scene = Memo::new(move |_| settings.read().scene());
    let can_learn = move || scene.read().has_two_classes();
    let first = move || Request::of(Scene::Boundary(scene.get()), settings.read().noise);
    let training = Training::of(move || can_learn().then(first), Vec::new);
    let invitation = move || match (can_learn(), scene.read().drawn.is_empty()) {
        (true, _) => "",
        (false, true) => {
            "Tap or click here to draw points. Training starts once they have two colours."
        }
        (false, false) => "Now choose another colour under “Draw in”, and add some points in that.",
    };
    let is_clean = Signal::derive(move || settings.read().drawn.is_empty());
    let picture = training.picture(kind!(Boundary));
    let decision_map = Signal::derive(move || Some(picture.read().as_ref()?.decision_map.clone()));
    let losses = move || Plot {
        x: Axis::count("Epoch").covering([0.0, boundary::EPOCHS.into()]),
        y: Axis::new("Cross-entropy (nats)").logarithmic(),
        marks: vec![Kind::Line.of("Loss", BLUE, picture.get().unwrap_or_default().losses)],
    };
    let values = move || {
        let it = picture.get()?;
        let loss = it.losses.last()?[1];
        Some([it.epoch.to_string(), figure(loss), percent(it.accuracy), percent(it.flip_rate)])
    };
    view! {
        <LinkNotice problem />
        <div class="stage three">
            <figure>
                <figcaption>"Its answer at every place"</figcaption>
                <Sketch drawn=bind!(settings.drawn) pen=Signal::derive(move || settings.read().pen)>
                    <DecisionPlot decision_map points=Signal::derive(move || scene.read().points()) side=288 />
                    <p class="invitation" role="status">{invitation}</p>
                </Sketch>
                <Notice text=Signal::derive(move || training.problem.get().filter(|_| can_learn())) />
                <AsTable title="Its answer at every place" rows=Signal::derive(move || decision_plot::rows(decision_map.get())) />
            </figure>
            <div class="controls">
                {training.player()}
                <Choice label="Start from" options=STARTS binding=bind!(settings.points) />
                <Choice label="Draw in" options=PENS binding=bind!(settings.pen) />
                {button("Rub out my points", is_clean, Callback::new(move |()| settings.write().drawn.clear()))}
                <Slider label="Noise scale ε" stops=NOISES binding=bind!(settings.noise) />
                <Slider label="Learning rate" stops=RATES binding=bind!(settings.lr) />
                <Seed binding=bind!(settings.seed) />
            </div>
            <div class="stack">
                {figures(["Epoch", "Loss", "Points right", "Points’ flip rate"], values)}
                <Chart title="Training loss" plot=Signal::derive(losses) height=170.0 />
                <Takeaway text="The band keeps narrowing after the boundary has stopped moving. Fewer flips can \
                    mean that the network has only grown surer of the same answers." />
            </div>
        </div>
    }
    .into_any()
}
