//! The page from top to bottom.

use flatlab_results::page::html;
use flatlab_results::render::spreadsheet;
use flatlab_web::controls::Notice;
use flatlab_web::download;
use flatlab_web::link::Link;
use leptos::prelude::*;
use web_sys::{Element, Event};

use crate::picks::Picks;
use crate::state::{Results, State};
use crate::{feed, gallery, picker};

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
        <Notice text=Signal::derive(move || problem.get().map(String::from).or(state.unknown_pick())) />
        <section id="answer" inner_html=text(|it| html::answer(&it.comparison.get(), &it.picks_without_noise.read().focus())) />
        <Show when=move || state.has_runs()>{picker::picker(state)}</Show>
        <section id="means" inner_html=text(|it| html::means(&it.comparison.get(), &it.picks_without_noise.read().focus())) />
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
    let tables =
        move || html::details(&state.comparison.get(), &state.picks_without_noise.read().focus());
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
