//! One function, with many sharpnesses.

use flatlab_results::chart::{Axis, Kind, Mark, Pixels, Plot};
use flatlab_results::colour::{Colour, GREY, ORANGE, PURPLE, RED};
use flatlab_results::digits::significant;
use flatlab_web::bind;
use flatlab_web::chart::Chart;
use flatlab_web::controls::{Choice, Notice, Seed, Slider, Stops, within};
use flatlab_web::lessons::points::{Shape, interpolate};
use flatlab_web::lessons::rescale::{self, Measures, Picture};
use flatlab_web::lessons::{Request, Scene};
use flatlab_web::link::{self, Binding, Link};
use flatlab_web::raster::Raster;
use flatlab_web::table::AsTable;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::contours;
use crate::decision_plot::{self, DecisionPlot, SHAPES};
use crate::lesson::Lesson;
use crate::parts::{LinkNotice, Takeaway, figures};
use crate::player::{Player, autoplay};
use crate::training::{Training, kind};

pub const LESSON: Lesson = Lesson {
    route: "rescale",
    name: "Rescale",
    question: "Can the same network be both flat and sharp?",
    lead: "A minimum is sharp if a small change of the weights raises the loss a lot. Take a trained \
           network, multiply its first layer by α and divide its second by α. The two cancel.",
    view,
};

const ALPHAS: Stops =
    &[0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 7.0, 10.0, 20.0, 50.0];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    alpha: f64,
    points: Shape,
    seed: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { alpha: 1.0, points: Shape::Spirals, seed: 0 }
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        within(ALPHAS, self.alpha) && SHAPES.iter().any(|it| it.0 == self.points)
    }
}

fn surface(picture: &Picture) -> Pixels {
    const SIDE: usize = 240;
    let (nodes, base) = (picture.offsets.len(), picture.surface[picture.surface.len() / 2]);
    // A bowl is straight under the square root, so that is where to interpolate.
    let roots: Vec<f32> =
        picture.surface.iter().map(|it| (it - base).clamp(0.0, 1e9).sqrt() as f32).collect();
    Pixels::new([SIDE; 2], |column, row| {
        let shares = [column, SIDE - 1 - row].map(|it| (it as f32 + 0.5) / SIDE as f32);
        let root = interpolate(nodes, shares, |node| roots[node]);
        (contours::shade_of(root * root), 1.0)
    })
}

fn sweep(picture: &Picture) -> Plot {
    let line = |name: &str, colour: Colour, value: fn(&Measures) -> f64| {
        [
            Kind::Line.of(name, colour, picture.sweep.iter().map(|it| [it.alpha, value(it)])),
            Kind::Dots.of("", colour, [[picture.measures.alpha, value(&picture.measures)]]),
        ]
    };
    let lines = [
        line("Absolute sharpness", RED, |it| it.absolute),
        line("Normalised sharpness", PURPLE, |it| it.normalized),
        line("R_flat", ORANGE, |it| it.r_flat),
    ];
    let now = Mark::vertical("", GREY, picture.measures.alpha);
    Plot {
        x: Axis::new("Scale α").logarithmic(),
        y: Axis::new("Value").logarithmic(),
        marks: [now].into_iter().chain(lines.into_iter().flatten()).collect(),
    }
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    // Play moves α in steps of its own, so that it does not fill the history. A pause records it.
    let (playing, played) = (autoplay(), RwSignal::new(None::<f64>));
    link::when_named("alpha", move || {
        played.set(None);
        playing.set(false);
    });
    let alpha = Signal::derive(move || played.get().unwrap_or(settings.read().alpha));
    let is_rising = StoredValue::new(true);
    let set = Callback::new(move |alpha: f64| {
        playing.set(false);
        played.set(None);
        settings.write().alpha = alpha;
    });
    Effect::new(move |_| played.get().filter(|_| !playing.get()).map(|it| set.run(it)));
    let step = move || {
        let place = ALPHAS.partition_point(|&it| it < alpha.get_untracked());
        is_rising.update_value(|it| *it = place == 0 || *it && place + 1 < ALPHAS.len());
        played.set(Some(ALPHAS[if is_rising.get_value() { place + 1 } else { place - 1 }]));
    };

    let scene = move || settings.with(|it| rescale::Scene { shape: it.points, seed: it.seed });
    let training =
        Training::of(move || Some(Request::of(Scene::Rescale(scene()), alpha.get())), Vec::new);
    let picture = training.picture(kind!(Rescale));
    let decision_map = Signal::derive(move || Some(picture.read().as_ref()?.decision_map.clone()));
    let values = move || {
        let it = picture.read().as_ref()?.measures;
        let [absolute, normalized, r_flat] =
            [it.absolute, it.normalized, it.r_flat].map(|it| significant(it, 3));
        Some([absolute, normalized, r_flat, significant(it.largest_logit_change, 1)])
    };
    view! {
        <LinkNotice problem />
        <Notice text=training.problem />
        <div class="stage">
            <div class="pair">
                <figure>
                    <figcaption>"What it predicts"</figcaption>
                    <DecisionPlot decision_map points=Signal::derive(move || picture.get().unwrap_or_default().points) side=200 />
                    <AsTable title="What it predicts" rows=Signal::derive(move || decision_plot::rows(decision_map.get())) />
                </figure>
                <figure>
                    <figcaption>"The loss around its weights"</figcaption>
                    <div class="square">
                        <Raster pixels=Signal::derive(move || picture.read().as_ref().map(surface).unwrap_or_default()) />
                        <span class="across">"First layer →"</span>
                        <span class="up">"Second layer →"</span>
                    </div>
                    {contours::key()}
                    <AsTable
                        title="The loss around its weights"
                        rows=Signal::derive(move || picture.get().map(|it| contours::rows(&it.offsets, &it.surface)).unwrap_or_default())
                    />
                </figure>
            </div>
            <div class="controls">
                <Player playing pace=450 is_busy=Signal::derive(move || training.is_busy()) step reset=move || set.run(1.0) />
                <Slider label="Scale α" stops=ALPHAS binding=Binding { value: alpha, set } />
                <Choice label="Points" options=SHAPES binding=bind!(settings.points) />
                <Seed binding=bind!(settings.seed) />
                <Takeaway text="The predictions never change, yet absolute sharpness does, so it cannot alone say how \
                    good they are. R_flat, FSFP’s measure, looks only at the outputs, and stays put." />
            </div>
            <Chart
                title="Three measures, at every scale"
                plot=Signal::derive(move || picture.read().as_ref().map(sweep).unwrap_or_default())
            />
            {figures(["Absolute sharpness", "Normalised sharpness", "R_flat", "Largest change of a logit"], values)}
        </div>
    }
    .into_any()
}
