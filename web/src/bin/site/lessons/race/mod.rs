//! SGD, FSFP and SAM, side by side.

mod crew;
mod curves;
mod field;
mod predictions;
mod save;
mod saved;
mod verdict;

use crew::Crew;
use flatlab_shared::recipe::Recipe;
use flatlab_web::bind;
use flatlab_web::controls::{Choice, Notice, Seed, Slider, Stops, within};
use flatlab_web::lessons::points::Shape;
use flatlab_web::lessons::race;
use flatlab_web::link::{self, Link};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::lesson::Lesson;
use crate::parts::{LAMBDAS, LinkNotice, RATES, RHOS, Takeaway};
use crate::player::{Player, autoplay};

pub const LESSON: Lesson = Lesson {
    route: "race",
    name: "Race",
    question: "Does FSFP train a better network?",
    lead: "Three methods start from the same weights and meet the same batches. SGD is plain training. \
           FSFP adds its penalty. SAM seeks flat minima directly, at twice the cost.",
    view,
};

const LABEL_NOISES: Stops = &[0.0, 0.05, 0.1, 0.2, 0.3, 0.4];
const SEEDS: Stops = &[1.0, 2.0, 3.0, 4.0, 5.0];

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
fn progress(picture: &race::Picture, seconds_a_leg: f64) -> (f64, String) {
    let racing = || picture.runs.iter().filter(|it| !it.has_diverged);
    let left: u32 = racing().map(|it| picture.epochs - it.epoch()).sum();
    let epoch = racing().map(race::Run::epoch).min().unwrap_or(0);
    let words = match seconds_a_leg * f64::from(left) {
        _ if left == 0 => "Finished".into(),
        // On images, a leg is one epoch.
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
    let playing = autoplay();
    let crew = Crew::new(Memo::new(move |_| settings.read().scene()), playing);
    let picture = Memo::new(move |_| crew.picture.get());
    let is_over = move || {
        crew.problem.read().is_some() || picture.read().as_ref().is_some_and(race::Picture::is_over)
    };
    let progress = Memo::new(move |_| match &*picture.read() {
        Some(picture) => progress(picture, crew.seconds_a_leg.get_untracked()),
        None => (0.0, "Starting the networks…".into()),
    });
    let saved = move || settings.with(|it| (it.scene(), link::fragment(LESSON.route, it)));
    let trouble =
        move || crew.problem.get().or_else(|| verdict::divergence(picture.read().as_ref()?));
    view! {
        <LinkNotice problem />
        <div class="stage">
            <div class="stack">
                {verdict::view(picture)}
                <Notice text=Signal::derive(trouble) />
                {predictions::view(picture)}
                <Takeaway text="Each faint line below is one seed. Before you call a winner, ask whether the \
                    methods differ by more than the seeds do. Races this small say little about large networks." />
            </div>
            <div class="controls">
                <Player playing is_busy=crew.is_busy is_over=Signal::derive(is_over) step=move || crew.step() reset=move || crew.reset() />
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
                {save::view(saved, picture)}
            </div>
        </div>
        {curves::view(picture)}
    }
    .into_any()
}
