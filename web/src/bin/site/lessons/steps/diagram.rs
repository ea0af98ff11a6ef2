//! The bifurcation diagram, which is also a control: by mouse, touch or keys.

use std::time::Duration;

use flatlab_results::chart::{Kind, Mark, Plot};
use flatlab_results::colour::{GREY, ORANGE};
use flatlab_results::figures::bifurcation::{self, PAGE_PIXELS};
use flatlab_shared::dynamics::{Column, Orbit, Window};
use flatlab_web::chart::Chart;
use flatlab_web::controls;
use flatlab_web::raster::Raster;
use js_sys::Date;
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent, PointerEvent};

use super::settings::{MAX_ZOOM, Settings, stops};

/// The milliseconds for which columns are worked out, before the page gets its turn.
const TIME_SLICE_MS: f64 = 12.0;
/// An arrow key's step, as a share of the picture.
const STRIDE: f64 = 0.02;
/// The most points of the orbit that are marked.
const MARKED: usize = 40;

#[derive(Clone, Copy)]
pub struct Diagram {
    settings: RwSignal<Settings>,
    orbit: Signal<Option<Orbit>>,
    pub window: Memo<Window>,
    /// The weight that the visitor has pointed at, to zoom in on.
    target_weight: RwSignal<Option<f64>>,
}

/// The round number that is nearest to `value`, at the fineness of a picture with these ends.
fn rounded(value: f64, [low, high]: [f64; 2]) -> f64 {
    let half = (high - low) / 2.0;
    nearest(&stops([(value - half).max(0.0), value.max(half) + half]), value).unwrap_or(value)
}

fn nearest(values: &[f64], to: f64) -> Option<f64> {
    values.iter().copied().min_by(|a, b| (a - to).abs().total_cmp(&(b - to).abs()))
}

/// The columns of `window`, which arrive a few at a time.
fn drawing(window: Memo<Window>) -> RwSignal<(Window, Vec<Column>)> {
    let drawn = RwSignal::new((window.get_untracked(), Vec::new()));
    Effect::watch(move || window.get(), move |&it, _, _| drawn.set((it, Vec::new())), false);
    let work = move || {
        let end = Date::now() + TIME_SLICE_MS;
        drawn.update(|(window, columns)| {
            while columns.len() < window.rates && Date::now() < end {
                columns.push(window.column(columns.len()));
            }
        });
    };
    Effect::new(move |_| {
        drawn.with(|(window, columns)| columns.len() < window.rates).then_some(())?;
        let timer = set_timeout_with_handle(work, Duration::ZERO).ok()?;
        on_cleanup(move || timer.clear());
        Some(())
    });
    drawn
}

impl Diagram {
    pub fn new(settings: RwSignal<Settings>, orbit: Signal<Option<Orbit>>) -> Self {
        let window = Memo::new(move |_| settings.read().window());
        Self { settings, orbit, window, target_weight: RwSignal::new(None) }
    }

    /// The weight that was pointed at or, failing that, one that the orbit visits.
    fn weight(self) -> f64 {
        let [low, high] = self.window.get().w;
        let middle = low.midpoint(high);
        let visited = || nearest(&self.orbit.get()?.attractor, middle);
        let target_weight = self.target_weight.get().filter(|it| (low..=high).contains(it));
        target_weight.or_else(visited).unwrap_or(middle).clamp(0.0, 1.0)
    }

    /// Past an edge, the picture follows.
    fn point_at(self, [lr, weight]: [f64; 2]) {
        let (window, mut settings) = (self.window.get(), self.settings.get());
        settings.lr = rounded(lr.clamp(0.0, settings.top_rate()), window.lr);
        let weight = weight.clamp(0.0, 1.0);
        if settings.window().lr != window.lr {
            settings.across = settings.lr;
        }
        if window.row(weight).is_none() {
            settings.up = rounded(weight, window.w);
        }
        self.target_weight.set(Some(weight));
        self.settings.set(settings);
    }

    fn zoom(self, to: fn(u32) -> u32) {
        let (up, it) = (rounded(self.weight(), self.window.get().w), self.settings.get());
        let zoom = to(it.zoom).clamp(1, MAX_ZOOM);
        self.settings.set(Settings { zoom, across: it.lr, up, ..it });
    }

    pub fn buttons(self) -> impl IntoView {
        let button = move |name: &'static str, to: fn(u32) -> u32, end: u32| {
            let is_spent = Signal::derive(move || self.settings.read().zoom == end);
            controls::button(name, is_spent, Callback::new(move |()| self.zoom(to)))
        };
        view! {
            <div class="player zoom">
                {button("Zoom in", |it| 2 * it, MAX_ZOOM)}
                {button("Zoom out", |it| it / 2, 1)}
                {button("Show all", |_| 1, 1)}
            </div>
        }
    }

    fn plot(self) -> Plot {
        let (window, lr) = (self.window.get(), self.settings.read().lr);
        let mut visited = self.orbit.get().map(|it| it.attractor).unwrap_or_default();
        visited.retain(|&it| window.row(it).is_some());
        let marked = visited.iter().step_by(visited.len().div_ceil(MARKED).max(1));
        let target_weight = self.target_weight.get().filter(|&it| window.row(it).is_some());
        let mut marks = vec![Mark::vertical("", ORANGE, lr)];
        marks.extend(target_weight.map(|it| Mark::horizontal("", GREY, it)));
        marks.push(Kind::Dots.of("", ORANGE, marked.map(|&it| [lr, it])));
        let [x, y] = bifurcation::axes(&window);
        Plot { x, y, marks }
    }

    pub fn view(self, height: f64) -> impl IntoView {
        let (area, drawn) = (NodeRef::<Div>::new(), drawing(self.window));
        let point = move |event: &MouseEvent| {
            let (frame, window) = (area.get()?.get_bounding_client_rect(), self.window.get());
            let along =
                |[low, high]: [f64; 2], share: f64| (low + (high - low) * share).clamp(low, high);
            self.point_at([
                along(window.lr, (f64::from(event.client_x()) - frame.left()) / frame.width()),
                along(window.w, (frame.bottom() - f64::from(event.client_y())) / frame.height()),
            ]);
            Some(())
        };
        let start = StoredValue::new([0; 2]);
        let drag = move |event: PointerEvent| {
            if event.buttons() == 1 && !controls::may_be_scrolling(start.get_value(), &event) {
                point(&event);
            }
        };
        let press = move |event: KeyboardEvent| {
            let (window, lr) = (self.window.get(), self.settings.read().lr);
            let [across, up] = [window.lr, window.w].map(|[low, high]| STRIDE * (high - low));
            match event.key().as_str() {
                _ if event.ctrl_key() || event.meta_key() || event.alt_key() => return,
                "ArrowLeft" => self.point_at([lr - across, self.weight()]),
                "ArrowRight" => self.point_at([lr + across, self.weight()]),
                "ArrowUp" => self.point_at([lr, self.weight() + up]),
                "ArrowDown" => self.point_at([lr, self.weight() - up]),
                "+" | "=" => self.zoom(|it| 2 * it),
                "-" => self.zoom(|it| it / 2),
                _ => return,
            }
            event.prevent_default();
        };
        let title = move || match self.settings.read().zoom {
            1 => "Where it ends up, at every rate".to_owned(),
            zoom => format!("Where it ends up, {zoom} times closer"),
        };
        let rows = Signal::derive(move || drawn.with(|it| Some(bifurcation::rows(&it.0, &it.1))));
        view! {
            <Chart title=Signal::derive(title) plot=Signal::derive(move || self.plot()) height rows>
                <div
                    class="diagram"
                    node_ref=area
                    role="application"
                    tabindex="0"
                    aria-label="Diagram. Left and right change the learning rate, up and down choose a weight, \
                        and plus and minus zoom there."
                    aria-busy=move || drawn.with(|it| it.1.len() < it.0.rates).to_string()
                    on:click=move |event| _ = point(&event)
                    on:pointerdown=move |event| start.set_value([event.screen_x(), event.screen_y()])
                    on:pointermove=drag
                    on:keydown=press
                >
                    <Raster pixels=Signal::derive(move || drawn.with(|it| bifurcation::pixels(&it.0, &it.1, PAGE_PIXELS))) />
                </div>
            </Chart>
        }
    }
}
