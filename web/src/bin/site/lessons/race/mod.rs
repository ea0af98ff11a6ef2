//! SGD, FSFP and SAM, side by side.

mod curves;
mod predictions;
mod save;
mod verdict;

use flatlab_shared::recipe::Recipe;
use flatlab_web::bind;
use flatlab_web::controls::{Choice, Notice, Seed, Slider, Stops, within};
use flatlab_web::lessons::points::Shape;
use flatlab_web::lessons::{Scene, race};
use flatlab_web::link::{self, Link};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::lesson::Lesson;
use crate::parts::{LAMBDAS, LinkNotice, RATES, Takeaway};
use crate::training::{Training, kind};

pub const LESSON: Lesson = Lesson {
    route: "race",
    name: "Race",
    question: "Does FSFP train a better network?",
    lead: "Three methods start from the same weights and meet the same batches. SGD is plain training. \
           FSFP adds its penalty. SAM seeks flat minima directly, at twice the cost.",
    view,
};

const RHOS: Stops = &[0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0];
const LABEL_NOISES: Stops = &[0.0, 0.05, 0.1, 0.2, 0.3, 0.4];
const SEEDS: Stops = &[1.0, 2.0, 3.0, 4.0, 5.0];
const FASHION_PNGS: [&str; 2] = ["fashion/train.png", "fashion/test.png"];

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Data {
    Spirals,
    Moons,
    Clusters,
    Fashion,
}

const DATA: &[(Data, &str)] = &[
    (Data::Spirals, "Spirals"),
    (Data::Moons, "Moons"),
    (Data::Clusters, "Clusters"),
    (Data::Fashion, "Clothes, with a ResNet"),
];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Settings {
    data: Data,
    lr: f64,
    lambda: f64,
    rho: f64,
    label_noise: f64,
    seeds: f64,
    seed: u32,
}

impl Default for Settings {
    fn default() -> Self {
        let Recipe { lr, lambda, rho, .. } = Recipe::default();
        // The paper's claim is about networks that overfit, and wrong labels give this one room to.
        Self { data: Data::Spirals, lr, lambda, rho, label_noise: 0.2, seeds: 3.0, seed: 0 }
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        within(RATES, self.lr)
            && within(LAMBDAS, self.lambda)
            && within(RHOS, self.rho)
            && within(LABEL_NOISES, self.label_noise)
            && SEEDS.contains(&self.seeds)
    }
}

impl Settings {
    fn scene(&self) -> race::Scene {
        let Self { data, lr, lambda, rho, label_noise, seeds, seed } = *self;
        let shape = match data {
            Data::Spirals => Some(Shape::Spirals),
            Data::Moons => Some(Shape::Moons),
            Data::Clusters => Some(Shape::Clusters),
            Data::Fashion => None,
        };
        race::Scene { shape, lr, lambda, rho, label_noise, seed, seeds: seeds as u32 }
    }
}

/// The share that is done, and how it stands in words.
fn progress(picture: &race::Picture, seconds_a_frame: f64) -> (f64, String) {
    let racing = || picture.runs.iter().filter(|it| !it.has_diverged);
    let left: u32 = racing().map(|it| picture.epochs - it.epoch()).sum();
    let epoch = racing().map(race::Run::epoch).min().unwrap_or(0);
    let words = match seconds_a_frame * f64::from(left) {
        _ if left == 0 => "Finished".into(),
        // On images, a frame is one epoch of one run.
        seconds if picture.points.is_empty() && picture.runs[0].epoch() > 0 => {
            format!(
                "Epoch {epoch} of {}; about {} min left",
                picture.epochs,
                (seconds / 60.0).ceil()
            )
        }
        _ => format!("Epoch {epoch} of {}", picture.epochs),
    };
    (1.0 - f64::from(left) / (f64::from(picture.epochs) * picture.runs.len() as f64), words)
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    let pngs = move || match settings.read().data {
        Data::Fashion => FASHION_PNGS.map(Into::into).into(),
        _ => Vec::new(),
    };
    let training = Training::of(move || Some((Scene::Race(settings.read().scene()), 0.0)), pngs);
    let picture = training.picture(kind!(Race));
    let progress = Memo::new(move |_| match &*picture.read() {
        Some(picture) => progress(picture, training.seconds_a_frame.get()),
        None => (0.0, "Starting the networks…".into()),
    });
    let saved = move || settings.with(|it| (it.scene(), link::fragment(LESSON.route, it)));
    let trouble =
        move || training.problem.get().or_else(|| verdict::divergence(picture.read().as_ref()?));
    view! {
        <LinkNotice problem />
        <div class="stage">
            <div class="stack">
                <Notice text=Signal::derive(trouble) />
                {predictions::view(picture)}
                {verdict::view(picture)}
                <Takeaway text="Each faint line below is one seed. Before you call a winner, ask whether the \
                    methods differ by more than the seeds do. Races this small say little about large networks." />
            </div>
            <div class="controls">
                {training.player()}
                <label class="progress soft">
                    <progress value=move || progress.read().0></progress>
                    {move || progress.get().1}
                </label>
                <Choice label="Learn" options=DATA binding=bind!(settings.data) />
                <Slider label="Share of wrong labels" stops=LABEL_NOISES binding=bind!(settings.label_noise) />
                <Slider label="Learning rate" stops=RATES binding=bind!(settings.lr) />
                <Slider label="FSFP’s weight λ" stops=LAMBDAS binding=bind!(settings.lambda) />
                <Slider label="SAM’s radius ρ" stops=RHOS binding=bind!(settings.rho) />
                <Slider label="Seeds for each method" stops=SEEDS binding=bind!(settings.seeds) />
                <Seed binding=bind!(settings.seed) />
                {save::view(saved, picture, Signal::derive(move || training.is_of_another_scene()))}
            </div>
        </div>
        {curves::view(picture)}
    }
    .into_any()
}
