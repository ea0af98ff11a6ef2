//! Algorithm 1, stage by stage.

mod stages;

use flatlab_results::digits::{figure, percent};
use flatlab_web::bind;
use flatlab_web::controls::{Choice, Notice, Seed, Slider, Stops, within};
use flatlab_web::lessons::{Request, Scene, batch};
use flatlab_web::link::{self, Binding, Link};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};
use stages::{STAGES, Stage};

use crate::lesson::Lesson;
use crate::parts::{LAMBDAS, LinkNotice, NOISES, Takeaway, figures};
use crate::player::{Player, autoplay};
use crate::training::{Training, kind};

pub const LESSON: Lesson = Lesson {
    route: "fsfp",
    name: "FSFP",
    question: "How does FSFP turn flips into training?",
    lead: "A network is learning six classes, 16 examples at a time. Follow one batch through the paper’s \
           Algorithm 1. After the last stage the network takes its step, and the next batch arrives.",
    view,
};

const TRAINED: Stops = &[0.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    noise: f64,
    lambda: f64,
    trained: f64,
    seed: u32,
    stage: Stage,
}

impl Default for Settings {
    fn default() -> Self {
        Self { noise: 0.1, lambda: 0.5, trained: 5.0, seed: 0, stage: Stage::Predict }
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        within(NOISES, self.noise) && within(LAMBDAS, self.lambda) && within(TRAINED, self.trained)
    }
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    let scene = move || {
        let Settings { noise, lambda, trained, seed, .. } = settings.get();
        Some(Request::of(
            Scene::Batch(batch::Scene { noise, lambda, trained: trained as u32, seed }),
            0.0,
        ))
    };
    let training = Training::of(scene, Vec::new);
    let picture = training.picture(kind!(Batch));

    // The link holds the stage that was chosen, and waits there until the visitor plays on.
    let (playing, chosen) = (autoplay(), Memo::new(move |_| settings.read().stage));
    let stage = RwSignal::new(chosen.get_untracked());
    Effect::new(move || stage.set(chosen.get()));
    link::when_named("stage", move || {
        playing.set(false);
        stage.set(chosen.get_untracked());
    });
    let choose = Callback::new(move |it: Stage| {
        playing.set(false);
        stage.set(it);
        settings.write().stage = it;
    });
    let step = move || {
        let next = STAGES.get(stage.get_untracked() as usize + 1);
        stage.set(next.map_or(Stage::Predict, |it| it.0));
        if next.is_none() {
            training.advance();
        }
    };
    let reset = move || {
        stage.set(Stage::Predict);
        training.reset();
    };
    let values = move || {
        let it = picture.get()?;
        Some([
            it.step.to_string(),
            it.selected_trial.to_string(),
            figure(it.r_flat),
            percent(it.gradient_ratio),
        ])
    };
    view! {
        <LinkNotice problem />
        <Notice text=training.problem />
        <div class="stage">
            <div class="stack">
                <Choice label="Stage" options=STAGES binding=Binding { value: stage.into(), set: choose } />
                {stages::view(stage.into(), picture)}
            </div>
            <div class="controls">
                <Player
                    playing
                    pace=3500
                    is_busy=Signal::derive(move || training.is_busy())
                    is_over=Signal::derive(move || training.is_over())
                    step
                    reset
                />
                <Slider label="Steps trained beforehand" stops=TRAINED binding=bind!(settings.trained) />
                <Slider label="Noise scale ε" stops=NOISES binding=bind!(settings.noise) />
                <Slider label="Penalty weight λ" stops=LAMBDAS binding=bind!(settings.lambda) />
                <Seed binding=bind!(settings.seed) />
                {figures(["Training step", "Chosen trial", "R_flat", "Size of its push, against the usual one"], values)}
                <Takeaway text="Train it for longer. Once the network is sure of itself hardly anything flips, the \
                    trials tie, and choosing the calmest one stops mattering." />
            </div>
        </div>
    }
    .into_any()
}
