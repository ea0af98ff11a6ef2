//! The loss around a minimum of SGD's and one of SAM's, to turn and to walk on.

mod hold;
mod relief;
mod settings;

use flatlab_results::chart::Rows;
use flatlab_results::colour::Colour;
use flatlab_results::digits::{figure, percent, significant};
use flatlab_web::bind;
use flatlab_web::controls::{Choice, Notice, Seed, Slider};
use flatlab_web::lessons::surface::{self, METHODS, NODES, Picture, REACH};
use flatlab_web::lessons::{Request, Scene};
use flatlab_web::link::{self, Link};
use flatlab_web::table::AsTable;
use leptos::prelude::*;
use settings::Settings;

use crate::contours;
use crate::decision_plot::{self, DecisionPlot, SHAPES};
use crate::lesson::Lesson;
use crate::parts::{LinkNotice, RHOS, Takeaway, figures};
use crate::player::{Player, autoplay};
use crate::training::{Training, kind};

pub const LESSON: Lesson = Lesson {
    route: "surface",
    name: "Surface",
    question: "What does a flat minimum look like?",
    lead: "Two networks learn the same points from the same start: one by plain SGD, and one by SAM, which \
           seeks flat minima. Each bowl is the training loss as the weights move in two random directions. \
           Drag a bowl to turn it, and drag the red point to move the weights.",
    view,
};

/// The degrees by which a step of play turns the surfaces.
const SPIN: f64 = 2.0;

fn top(picture: &Picture) -> f32 {
    picture.minima.iter().flat_map(|it| &it.losses).fold(f32::MIN_POSITIVE, |top, &it| top.max(it))
}

fn rows(losses: &[f32]) -> Rows {
    let offset = |node: usize| REACH * (2.0 * node as f64 / (NODES - 1) as f64 - 1.0);
    let losses = Vec::from_iter(losses.iter().copied().map(f64::from));
    contours::rows(&Vec::from_iter((0..NODES).map(offset)), &losses)
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    // Play turns the surfaces apart from the settings, so that it does not fill the history.
    let (playing, spun) = (autoplay(), RwSignal::new(0.0));
    let shown = Memo::new(move |_| {
        let mut shown = settings.get();
        shown.turn_by(spun.get());
        shown
    });
    let halt = move || {
        playing.set(false);
        spun.set(0.0);
    };
    let set = Callback::new(move |changed| {
        halt();
        settings.set(changed);
    });
    link::when_named("turn", halt);
    Effect::new(move |_| (!playing.get() && spun.get() > 0.0).then(|| set.run(shown.get())));
    let Settings { x, y, turn, .. } = Settings::default();
    let reset = move || set.run(Settings { x, y, turn, ..settings.get() });

    let request = move || {
        let Settings { points: shape, rho, seed, x, y, .. } = settings.get();
        let scene = Scene::Surface(surface::Scene { shape, rho, seed });
        Some(Request { point: [x, y], ..Request::of(scene, 0.0) })
    };
    let training = Training::of(request, Vec::new);
    let picture = training.picture(kind!(Surface));
    let points = Signal::derive(move || picture.get().unwrap_or_default().points);
    let panel = move |(place, method): (usize, &str)| {
        let name = method.to_uppercase();
        let surface = Memo::new(move |_| {
            picture.read().as_ref().map(|it| (it.minima[place].losses.clone(), top(it)))
        });
        let decision_map = Signal::derive(move || {
            Some(picture.read().as_ref()?.minima[place].decision_map.clone())
        });
        let values = move || {
            let picture = picture.read();
            let it = &picture.as_ref()?.minima[place];
            Some([figure(it.loss), percent(it.test_accuracy), percent(it.flip_rate)])
        };
        view! {
            <figure class="method" style=format!("--method:{}", Colour::of_method(method))>
                <figcaption>{name.clone()}</figcaption>
                {hold::view(name.clone(), surface, shown, set)}
                <AsTable title=format!("{name}’s loss") rows=Signal::derive(move || surface.get().map(|it| rows(&it.0)).unwrap_or_default()) />
                <DecisionPlot decision_map points side=128 />
                {figures(["Training loss", "Test accuracy", "Flips at ε = 1"], values)}
                <AsTable title=format!("{name}’s answers") rows=Signal::derive(move || decision_plot::rows(decision_map.get())) />
            </figure>
        }
    };
    let scale = move || match picture.read().as_ref().map(top) {
        None => "Training the two networks…".into(),
        Some(top) => format!(
            "Both bowls have one scale, from 0 up to a loss of {}. The point is at {:.2}, {:.2}.",
            significant(top.into(), 2),
            settings.read().x,
            settings.read().y
        ),
    };
    view! {
        <LinkNotice problem />
        <Notice text=training.problem />
        <div class="stage">
            <div class="twins">{METHODS.into_iter().enumerate().map(panel).collect_view()}</div>
            <div class="controls">
                <Player
                    playing
                    pace=80
                    is_busy=Signal::derive(move || training.is_busy())
                    step=move || spun.update(|it| *it = *it % 360.0 + SPIN)
                    reset
                />
                <p class="scale soft">{scale}</p>
                {contours::key()}
                <Slider label="SAM’s radius ρ" stops=RHOS binding=bind!(settings.rho) />
                <Choice label="Points" options=SHAPES binding=bind!(settings.points) />
                <Seed binding=bind!(settings.seed) />
                <Takeaway text="The two bowls may look alike. Before you call one flatter, try other seeds, and see \
                    whether its test accuracy is any better. These are two directions out of more than a thousand." />
            </div>
        </div>
    }
    .into_any()
}
