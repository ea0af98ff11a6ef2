//! Noise on four logits.

use flatlab_results::chart::{Axis, Kind, Mark, Plot};
use flatlab_results::colour::{GREY, RED};
use flatlab_results::digits::percent;
use flatlab_web::bind;
use flatlab_web::chart::Chart;
use flatlab_web::controls::{Seed, Slider, within};
use flatlab_web::lessons::trials::Trials;
use flatlab_web::link::{self, Binding, Link};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use crate::lesson::Lesson;
use crate::parts::{LinkNotice, NOISES, Takeaway, figures};
use crate::player::{Player, autoplay};

pub const LESSON: Lesson = Lesson {
    route: "flips",
    name: "Flips",
    question: "When does a little noise change a prediction?",
    lead: "A classifier gives each class a score, called a logit, and predicts the highest. Here every \
           score gets a random nudge, again and again. When another class comes out on top, the \
           prediction has flipped.",
    view,
};

const CLASSES: [&str; 4] = ["Cat", "Fox", "Dog", "Owl"];
/// The sliders run from 0 to here.
const TOP_LOGIT: f64 = 4.0;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    cat: f64,
    fox: f64,
    dog: f64,
    owl: f64,
    noise: f64,
    seed: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { cat: 2.6, fox: 2.2, dog: 1.7, owl: 0.7, noise: 0.3, seed: 0 }
    }
}

impl Settings {
    fn logits(&self) -> [f64; 4] {
        [self.cat, self.fox, self.dog, self.owl]
    }
}

impl link::Settings for Settings {
    fn are_valid(&self) -> bool {
        self.logits().iter().all(|it| (0.0..=TOP_LOGIT).contains(it)) && within(NOISES, self.noise)
    }
}

/// The trials of these settings, and the buttons that drive them.
fn play_trials(settings: RwSignal<Settings>) -> (RwSignal<Trials>, impl IntoView) {
    let start = move || settings.with_untracked(|it| Trials::new(&it.logits(), it.noise, it.seed));
    let (trials, playing) = (RwSignal::new(start()), autoplay());
    Effect::watch(move || settings.track(), move |(), _, _| trials.set(start()), false);
    // Play gathers pace, so that the count settles while the class is still watching.
    let step = move || {
        let is_playing = playing.get_untracked();
        trials.update(|it| it.draw(if is_playing { (it.count / 25).clamp(1, 200) } else { 1 }));
    };
    (trials, view! { <Player playing pace=350 step reset=move || trials.set(start()) /> })
}

fn tracks(settings: RwSignal<Settings>, trials: RwSignal<Trials>) -> impl IntoView {
    let track = move |(class, Binding { value, set }): (usize, Binding<f64>)| {
        let style = move || {
            let (trials, noise) = (trials.read(), settings.read().noise);
            let [at, noisy, noise, safe] =
                [value.get(), trials.noisy_logits[class], noise, trials.exact.certificate()]
                    .map(|it| it / TOP_LOGIT);
            format!("--at:{at};--noisy:{};--noise:{noise};--safe:{safe}", noisy.clamp(0.0, 1.0))
        };
        let state = move || match trials.read() {
            it if it.recent.back() != Some(&class) => "track",
            it if it.exact.prediction == class => "track kept",
            _ => "track flipped",
        };
        let slide = move |event| set.run(event_target_value(&event).parse().unwrap_or(value.get()));
        view! {
            <label class=state style=style>
                <span>{CLASSES[class]}</span>
                <span class="rail">
                    <span class="marks"><i class="haze"></i><i class="safe"></i><i class="nudge"></i></span>
                    <input type="range" min="0" max=TOP_LOGIT step="0.05" prop:value=value on:input=slide />
                </span>
                <span aria-hidden="true">{move || format!("{:.2}", value.get())}</span>
            </label>
        }
    };
    let outcome = move || {
        let trials = trials.read();
        let (own, latest) = (trials.exact.prediction, trials.recent[trials.recent.len() - 1]);
        if own == latest {
            view! { <b>"Still "{CLASSES[own]}</b> }.into_any()
        } else {
            view! { <b class="flip">"Flipped: "{CLASSES[own]}" → "{CLASSES[latest]}</b> }.into_any()
        }
    };
    let recent = move || {
        let trials = trials.read();
        let tile = |&top: &usize| view! { <i class=(top != trials.exact.prediction).then_some("flip")></i> };
        trials.recent.iter().map(tile).collect_view()
    };
    let bounds =
        [bind!(settings.cat), bind!(settings.fox), bind!(settings.dog), bind!(settings.owl)];
    view! {
        <figure>
            <figcaption class="split"><span>"Drag the logits"</span>{outcome}</figcaption>
            {bounds.into_iter().enumerate().map(track).collect_view()}
            <div class="recent" role="img" aria-label="The latest shakes, with the flips marked">{recent}</div>
            <p class="soft">
                "Each dot is its logit after the latest shake, and the haze is where it usually lands. \
                 The brackets reach half the margin each way."
            </p>
        </figure>
    }
}

/// The front page's picture.
pub fn teaser() -> impl IntoView {
    let settings = RwSignal::new(Settings::default());
    let (trials, player) = play_trials(settings);
    view! { <div class="stack">{tracks(settings, trials)}{player}</div> }
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    let (trials, player) = play_trials(settings);
    let rates = move || {
        let trials = trials.read();
        Plot {
            x: Axis::count("Shakes").logarithmic().covering([1.0, 1000.0]),
            y: Axis::percent("Flip rate").covering([0.0, 0.5]),
            marks: vec![
                Kind::Line.of("Counted", RED, trials.rates.clone()),
                Mark::horizontal("Exact", GREY, trials.exact.flip_probability),
            ],
        }
    };
    let names =
        ["Shakes", "Counted flip rate", "Exact flip rate", "Margin γ", "Flips within the brackets"];
    let values = move || {
        let it = trials.read();
        Some([
            it.count.to_string(),
            percent(it.rate()),
            percent(it.exact.flip_probability),
            format!("{:.2}", it.exact.margin),
            format!("{} of {}", it.certified[1], it.certified[0]),
        ])
    };
    view! {
        <LinkNotice problem />
        <div class="stage">
            {tracks(settings, trials)}
            <div class="controls">
                {player}
                <Slider label="Noise scale ε" stops=NOISES binding=bind!(settings.noise) />
                <Seed binding=bind!(settings.seed) />
                <Takeaway text="The counted rate settles on the exact one. The margin is the leader’s lead over \
                    the runner-up: while every dot stays within its brackets, nothing can flip." />
            </div>
            <Chart title="Counting against calculating" plot=Signal::derive(rates) height=210.0 />
            {figures(names, values)}
        </div>
    }
    .into_any()
}
