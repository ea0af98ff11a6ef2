//! The page from top to bottom, and the state that its parts share.

use std::sync::Arc;

use flatlab_results::comparison::Comparison;
use flatlab_results::page::{Report, html};
use flatlab_results::render::dynamics::stabilities;
use flatlab_results::render::spreadsheet;
use flatlab_results::runs::label;
use flatlab_shared::Result;
use flatlab_shared::dynamics::Stability;
use flatlab_web::controls::Notice;
use flatlab_web::download;
use flatlab_web::link::Link;
use leptos::prelude::*;
use web_sys::{Element, Event};

use crate::picks::Picks;
use crate::scene::Scene;
use crate::sections::probe::{Probed, probe};
use crate::{feed, gallery, picker};

/// A report that is known to have statistics.
#[derive(Clone)]
pub struct Results {
    pub report: Arc<Report>,
    /// Against the report's own baseline.
    usual: Arc<Comparison>,
}

impl Results {
    pub fn of(report: Result<Report>) -> Result<Self> {
        let report = report?;
        Ok(Self { usual: report.compare(None)?.into(), report: report.into() })
    }
}

#[derive(Clone, Copy)]
pub struct State {
    pub results: RwSignal<Results>,
    pub picks: RwSignal<Picks>,
    /// Against the baseline that is picked.
    pub comparison: Memo<Arc<Comparison>>,
    /// The picks without ε, so that sliding it redraws the probe alone.
    pub steady: Memo<Picks>,
    pub probed: Memo<Vec<Probed>>,
    /// One for each of the report's sets of loss series.
    pub stabilities: Memo<Arc<Vec<Stability>>>,
}

impl State {
    fn new(results: Results, picks: RwSignal<Picks>) -> Self {
        let results = RwSignal::new(results);
        let baseline = Memo::new(move |_| picks.read().baseline.clone());
        let comparison = Memo::new(move |_| {
            let (Results { report, usual }, baseline) = (results.get(), baseline.get());
            let picked = (!baseline.is_empty()).then(|| report.compare(Some(&baseline)).ok());
            picked.flatten().map_or(usual, Arc::new)
        });
        let steady = Memo::new(move |_| Picks { noise: 0.0, ..picks.get() });
        let noise = Memo::new(move |_| picks.read().noise);
        let probed = Memo::new(move |_| {
            let Results { report, usual } = results.get();
            probe(&Scene::of(&report, &usual, &steady.read()), noise.get())
        });
        let stabilities = Memo::new(move |_| {
            Arc::new(stabilities(&results.read().report.dynamics.series).unwrap_or_default())
        });
        Self { results, picks, comparison, steady, probed, stabilities }
    }

    /// A page may hold orbits or loss series alone.
    pub fn has_runs(self) -> bool {
        !self.report().runs.is_empty()
    }

    pub fn report(self) -> Arc<Report> {
        self.results.read().report.clone()
    }

    pub fn with_scene<T>(self, look: impl FnOnce(&Scene<'_>) -> T) -> T {
        look(&Scene::of(&self.report(), &self.comparison.get(), &self.steady.get()))
    }

    /// A link made for other results may name what these lack.
    fn stranger(self) -> Option<String> {
        let (picks, comparison) = (self.steady.get(), self.comparison.get());
        let group = self.with_scene(|it| label(it.group));
        let named = [
            ("group", &picks.group, picks.group == group),
            ("baseline", &picks.baseline, picks.baseline == comparison.baseline),
            ("metric", &picks.metric, comparison.metrics.contains(&picks.metric)),
        ];
        let (what, name, _) = named.into_iter().find(|it| !it.1.is_empty() && !it.2)?;
        Some(format!("These results have no {what} “{name}”, so the usual one is shown."))
    }
}

pub fn page(results: Results, feed: Option<String>) -> impl IntoView {
    let Link { settings, problem } = Link::<Picks>::open();
    let state = State::new(results, settings);
    let live = feed.map(|address| feed::follow(address, state.results));
    // Equal text is not set again, which would lose the reader's selection and scrolling.
    let text = |make: fn(State) -> String| {
        let text = Memo::new(move |_| make(state));
        move || text.get()
    };
    view! {
        <div inner_html=text(|it| html::heading(&it.report())) />
        {live.map(|line| view! { <p class="live" role="status">{line}</p> })}
        <Notice text=Signal::derive(move || problem.get().map(String::from).or(state.stranger())) />
        <section id="answer" inner_html=text(|it| html::answer(&it.comparison.get(), &it.steady.read().focus())) />
        <Show when=move || state.has_runs()>{picker::picker(state)}</Show>
        <section id="means" inner_html=text(|it| html::means(&it.comparison.get(), &it.steady.read().focus())) />
        <section id="dynamics" inner_html=text(|it| html::dynamics(&it.report())) />
        {gallery::sections(state)}
        {data(state)}
        <section id="provenance" inner_html=text(|it| html::provenance(&it.report())) />
    }
}

fn data(state: State) -> impl IntoView {
    let is_open = RwSignal::new(false);
    let toggle =
        move |event: Event| is_open.set(event_target::<Element>(&event).has_attribute("open"));
    let tables = move || html::details(&state.comparison.get(), &state.steady.read().focus());
    let lacks_runs = move || !state.has_runs();
    let button =
        |label, name: &'static str, media_type: &'static str, make: fn(State) -> String| {
            let (save, is_empty) = (
                move |_| download::save(name, media_type, &make(state)),
                move || media_type == "text/csv" && lacks_runs(),
            );
            view! { <button hidden=is_empty on:click=save>{label}</button> }
        };
    view! {
        <section id="data" class="unprinted">
            <h2>"The data"</h2>
            <p class="lead" hidden=lacks_runs>"These hold every method, picked or not. The statistics are against the baseline that is picked."</p>
            <div class="buttons">
                {button("Every run, as CSV", "runs.csv", "text/csv", |it| spreadsheet::runs(&it.comparison.get()))}
                {button("The statistics, as CSV", "results.csv", "text/csv", |it| spreadsheet::statistics(&it.comparison.get()))}
                {button("Everything, as JSON", "report.json", "application/json", |it| it.report().to_json())}
            </div>
            <details on:toggle=toggle hidden=lacks_runs>
                <summary>"Every test and every run, as tables"</summary>
                {move || is_open.get().then(|| view! { <div inner_html=tables /> })}
            </details>
        </section>
    }
}
