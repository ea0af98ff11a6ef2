//! Gradient descent on one weight, from a fixed point to chaos.

mod charts;
mod diagram;
mod settings;

use charts::PLAYED;
use diagram::Diagram;
use flatlab_results::chart::Plot;
use flatlab_results::digits::{figure, significant};
use flatlab_results::figures::orbit;
use flatlab_shared::dynamics::Orbit;
use flatlab_web::bind;
use flatlab_web::chart::Chart;
use flatlab_web::controls::{Choice, Slider, slider};
use flatlab_web::link::{Binding, Link};
use leptos::prelude::*;
use settings::{GAPS, SHAPES, Settings, stops};

use crate::lesson::Lesson;
use crate::parts::{LinkNotice, Takeaway, figures};
use crate::player::{Player, autoplay};

pub const LESSON: Lesson = Lesson {
    route: "steps",
    name: "Steps",
    question: "What if training never settles?",
    lead: "One weight walks downhill by gradient descent. With small steps it comes to rest. Raise the \
           learning rate, and it hops between two places, then four, and then never repeats itself. \
           Point at the diagram to choose a rate, and zoom in there.",
    view,
};

const FIGURES: [&str; 6] = [
    "It ends in",
    "Lyapunov exponent",
    "Step",
    "Distance between the two",
    "First’s long-run loss",
    "Second’s long-run loss",
];

fn values(orbits @ [first, second]: &[Orbit; 2], step: usize) -> [String; 6] {
    let or_gone = |text: Option<String>| text.unwrap_or("–".into());
    let distance = charts::distances(orbits).nth(step);
    [
        first.verdict(),
        or_gone(first.lyapunov.map(figure)),
        step.to_string(),
        or_gone(distance.map(|it| significant(it, 2))),
        or_gone(first.mean_loss.map(figure)),
        or_gone(second.mean_loss.map(figure)),
    ]
}

fn view() -> AnyView {
    let Link { settings, problem } = Link::<Settings>::open();
    let starts = Memo::new(move |_| settings.with(|it| (it.map(), [it.start, it.start + it.gap])));
    let orbits = Memo::new(move |_| {
        let (map, starts) = starts.get();
        let [first, second] = starts.map(|it| Orbit::of(map, it, Orbit::BURN_IN, Orbit::STEPS));
        Some([first.ok()?, second.ok()?])
    });
    let first = Signal::derive(move || orbits.get().map(|[first, _]| first));
    let (diagram, step) = (Diagram::new(settings, first), RwSignal::new(0));
    let plot = move |draw: fn(&[Orbit; 2], usize) -> Plot| {
        Signal::derive(move || orbits.get().map(|it| draw(&it, step.get())).unwrap_or_default())
    };
    let averages = move || orbits.read().as_ref().map(charts::averages).unwrap_or_default();
    let path = move || first.get().map(|it| orbit::steps_table(&it.path));
    let shape = Binding {
        value: Signal::derive(move || settings.read().s),
        set: Callback::new(move |s| settings.set(Settings::of_shape(s))),
    };
    let rates = Memo::new(move |_| stops(diagram.window.get().lr));
    view! {
        <LinkNotice problem />
        <div class="stage three">
            {diagram.view(350.0)}
            <div class="controls">
                {slider("Learning rate η", rates.into(), bind!(settings.lr))}
                {diagram.buttons()}
                <Choice label="The loss" options=SHAPES binding=shape />
                {slider("First start", Signal::stored(stops([0.0, 1.0])), bind!(settings.start))}
                <Slider label="Gap to the second" stops=GAPS binding=bind!(settings.gap) />
                <Player
                    playing=autoplay()
                    pace=300
                    is_over=Signal::derive(move || step.get() == PLAYED)
                    step=move || step.update(|it| *it = PLAYED.min(*it + 1))
                    reset=move || step.set(0)
                />
            </div>
            <div class="stack">
                <Chart title="Step by step, as a cobweb" plot=plot(charts::cobweb) rows=Signal::derive(path) height=275.0 />
                <p class="soft">
                    "A step goes up or down to the curve, and then across to the diagonal. The faint web is \
                     where the weight ends up, as are the dots in the diagram."
                </p>
            </div>
        </div>
        <div class="stack">
            {figures(FIGURES, move || orbits.read().as_ref().map(|it| values(it, step.get())))}
            <div class="four">
                <Chart title="The weight on its loss" plot=plot(charts::loss) height=218.0 />
                <Chart title="Two nearby starts" plot=plot(charts::trajectories) height=200.0 />
                <Chart title="How far apart they are" plot=plot(charts::distance) height=218.0 />
                <Chart title="Their average losses so far" plot=Signal::derive(averages) height=200.0 />
            </div>
            <Takeaway text="In chaos the Lyapunov exponent is above 0: the gap between two starts multiplies, until \
                one tells nothing of the other. Yet their average losses come to agree. Where the weight will be \
                cannot be foretold, but how well it does can." />
        </div>
    }
    .into_any()
}
