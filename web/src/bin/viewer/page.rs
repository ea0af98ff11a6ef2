//! The page from top to bottom.

use flatlab_results::page::html::{self, Fold};
use flatlab_results::render::{latex, markdown, spreadsheet};
use flatlab_web::controls::Notice;
use flatlab_web::download;
use flatlab_web::link::Link;
use leptos::prelude::*;

use crate::fold::fold;
use crate::picks::Picks;
use crate::state::{Results, State};
use crate::{feed, gallery, picker};

const DETAILS: Fold = Fold { id: "tables", title: "Every test and every run" };

pub fn page(results: Results, feed: Option<String>) -> impl IntoView {
    let Link { settings, problem } = Link::<Picks>::open();
    let (state, is_live) = (State::new(results, settings), feed.is_some());
    // Equal text is not set again, which would lose the reader's selection and scrolling.
    let text = |make: fn(State) -> String| {
        let text = Memo::new(move |_| make(state));
        move || text.get()
    };
    // The answer grows as results arrive, so a live page has its controls above it.
    let picker = move |is_here: bool| {
        view! { <Show when=move || is_here && state.has_runs()>{picker::picker(state, is_live)}</Show> }
    };
    let tables = move |section: Fold, is_needed: Signal<bool>, make: fn(State) -> String| {
        // What the page had without scripts is always there, for a search or a printer to find.
        let content = move |was_open: Memo<bool>| {
            let is_made = move || section.id != DETAILS.id || was_open.get();
            let html = Memo::new(move |_| if is_made() { make(state) } else { String::new() });
            view! { <div inner_html=move || html.get() /> }.into_any()
        };
        view! { <div hidden=move || !is_needed.get()>{fold(state, section, false, content)}</div> }
    };
    let has_runs = Signal::derive(move || state.has_runs());
    view! {
        <div inner_html=text(|it| html::heading(&it.report())) />
        {feed.map(|address| feed::follow(address, state.results))}
        {picker(is_live)}
        <Notice text=Signal::derive(move || problem.get().map(String::from).or(state.unknown_pick())) />
        <section id="answer" inner_html=text(|it| html::answer(&it.comparison.get(), &it.picks_without_noise.read().focus())) />
        {picker(!is_live)}
        <section id="dynamics" inner_html=text(|it| html::dynamics(&it.report())) />
        {tables(html::MEANS, has_runs, |it| html::means(&it.comparison.get(), &it.picks_without_noise.read().focus()))}
        {gallery::sections(state)}
        {tables(DETAILS, has_runs, |it| html::details(&it.comparison.get(), &it.picks_without_noise.read().focus()))}
        {tables(html::PROVENANCE, true.into(), |it| html::provenance(&it.report()))}
        {data(state)}
    }
}

fn data(state: State) -> impl IntoView {
    let lacks_runs = move || !state.has_runs();
    let button =
        |label, name: &'static str, media_type: &'static str, make: fn(State) -> String| {
            let (save, is_empty) = (
                move |_| download::save(name, media_type, &make(state)),
                move || media_type.starts_with("text/") && lacks_runs(),
            );
            view! { <button hidden=is_empty on:click=save>{label}</button> }
        };
    view! {
        <section id="data" class="unprinted">
            <h2>"The data"</h2>
            <p class="lead" hidden=lacks_runs>"These hold every method, picked or not. The statistics are against the baseline that is picked."</p>
            <div class="buttons">
                {button("The table, as LaTeX", "results.tex", "text/x-tex", |it| latex::table(&it.comparison.get()))}
                {button("The table, as Markdown", "results.md", "text/markdown", |it| markdown::table(&it.comparison.get()))}
                {button("Every run, as CSV", "runs.csv", "text/csv", |it| spreadsheet::runs(&it.comparison.get()))}
                {button("The statistics, as CSV", "results.csv", "text/csv", |it| spreadsheet::statistics(&it.comparison.get()))}
                {button("Everything, as JSON", "report.json", "application/json", |it| it.report().to_json())}
            </div>
        </section>
    }
}
