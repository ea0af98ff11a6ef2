//! Noise on four logits.

use flatlab_results::colour::{GREY, RED};
use flatlab_results::digits::percent;
use flatlab_web::bind;
use flatlab_web::chart::{Axis, Chart, Kind, Mark, Plot};
use flatlab_web::controls::{Seed, Slider, within};
use flatlab_web::lessons::shaker::Shaker;
use flatlab_web::link::{self, Bound, Link};
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

use super::Lesson;
use crate::parts::{LinkNotice, Moral, NOISES, figures};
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

/// The shakes of these settings, and the buttons that drive them.
fn shaking(settings: RwSignal<Settings>) -> (RwSignal<Shaker>, impl IntoView) {
    let start = move || settings.with_untracked(|it| Shaker::new(&it.logits(), it.noise, it.seed));
    let (shaker, playing) = (RwSignal::new(start()), autoplay());
    Effect::watch(move || settings.track(), move |(), _, _| shaker.set(start()), false);
    // Play gathers pace, so that the count settles while the class is still watching.
    let step = move || {
        let is_playing = playing.get_untracked();
        shaker.update(|it| it.shake(if is_playing { (it.trials / 25).clamp(1, 200) } else { 1 }));
    };
    (shaker, view! { <Player playing pace=350 step reset=move || shaker.set(start()) /> })
}

fn tracks(settings: RwSignal<Settings>, shaker: RwSignal<Shaker>) -> impl IntoView {
    let track = move |(class, Bound { value, set }): (usize, Bound<f64>)| {
        let style = move || {
            let (shaker, noise) = (shaker.read(), settings.read().noise);
            let [at, shaken, noise, safe] =
                [value.get(), shaker.shaken[class], noise, shaker.exact.certificate()]
                    .map(|it| it / TOP_LOGIT);
            format!("--at:{at};--shaken:{};--noise:{noise};--safe:{safe}", shaken.clamp(0.0, 1.0))
        };
        let state = move || match shaker.read() {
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
        let shaker = shaker.read();
        let (own, latest) = (shaker.exact.prediction, shaker.recent[shaker.recent.len() - 1]);
        if own == latest {
            view! { <b>"Still "{CLASSES[own]}</b> }.into_any()
        } else {
            view! { <b class="flip">"Flipped: "{CLASSES[own]}" → "{CLASSES[latest]}</b> }.into_any()
        }
    };
    let recent = move || {
        let shaker = shaker.read();
        let tile = |&top: &usize| view! { <i class=(top != shaker.exact.prediction).then_some("flip")></i> };
        shaker.recent.iter().map(tile).collect_view()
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
    let (shaker, player) = shaking(settings);
    view! { <div class="stack">{tracks(settings, shaker)}{player}</div> }
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    let (shaker, player) = shaking(settings);
    let rates = move || {
        let shaker = shaker.read();
        Plot {
            x: Axis::count("Shakes").logarithmic().covering([1.0, 1000.0]),
            y: Axis::percent("Flip rate").covering([0.0, 0.5]),
            marks: vec![
                Kind::Line.of("Counted", RED, shaker.rates.clone()),
                Mark::level("Exact", GREY, shaker.exact.flip_probability),
            ],
        }
    };
    let names =
        ["Shakes", "Counted flip rate", "Exact flip rate", "Margin γ", "Flips within the brackets"];
    let values = move || {
        let it = shaker.read();
        Some([
            it.trials.to_string(),
            percent(it.rate()),
            percent(it.exact.flip_probability),
            format!("{:.2}", it.exact.margin),
            format!("{} of {}", it.gentle[1], it.gentle[0]),
        ])
    };
    view! {
        <LinkNotice problem />
        <div class="stage">
            {tracks(settings, shaker)}
            <div class="controls">
                {player}
                <Slider label="Noise scale ε" stops=NOISES bound=bind!(settings.noise) />
                <Seed bound=bind!(settings.seed) />
                <Moral text="The counted rate settles on the exact one. The margin is the leader’s lead over \
                    the runner-up: while every dot stays within its brackets, nothing can flip." />
            </div>
            <Chart title="Counting against calculating" plot=Signal::derive(rates) height=210.0 />
            {figures(names, values)}
        </div>
    }
    .into_any()
}
