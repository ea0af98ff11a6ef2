//! Sets out the sections of evidence, and says which of them these results cannot fill.

use std::collections::BTreeSet;

use flatlab_results::chart::{Figure, Grid, standalone};
use flatlab_results::page::html::Fold;
use flatlab_results::runs::label;
use flatlab_web::chart::Chart;
use flatlab_web::download;
use flatlab_web::raster::Raster;
use leptos::prelude::*;

use crate::fold::fold;
use crate::scene::MANY_METHODS;
use crate::section::Section;
use crate::sections::SECTIONS;
use crate::state::State;

const MAX_FILE_NAME: usize = 60;
const MISSING: Fold = Fold { id: "missing", title: "Not shown" };

pub fn sections(state: State) -> impl IntoView {
    let (mut shown, mut all) = (Vec::new(), Vec::new());
    for it in SECTIONS {
        let figures = Memo::new(move |_| numbered((it.figures)(state)));
        let has_any =
            move || it.has_figures.map_or_else(|| !figures.read().is_empty(), |has| has(state));
        let has_any = Memo::new(move |_| has_any());
        shown.push(view! { <Show when=move || has_any.get()>{section(state, it, figures)}</Show> });
        all.push((it, has_any));
    }
    let missing = Memo::new(move |_| {
        let empty = all.iter().filter(|it| !it.0.needs.is_empty() && !it.1.get());
        empty.map(|(it, _)| (it.title, it.needs)).collect::<Vec<_>>()
    });
    let item =
        |(title, needs): (&'static str, &'static str)| view! { <li><b>{title}</b>": "{needs}</li> };
    let list = move |_| {
        view! {
            <p class="lead">"The methods that are picked lack what these need."</p>
            <ul class="soft">{move || missing.get().into_iter().map(item).collect_view()}</ul>
        }
        .into_any()
    };
    view! {
        <div class:crowded=move || state.with_scene(|it| MANY_METHODS <= it.arms.len())>{shown}</div>
        <Show when=move || state.has_runs() && !missing.read().is_empty()>
            <div class="unprinted">{fold(state, MISSING, false, list)}</div>
        </Show>
    }
}

/// A chart is known by its title, so one that repeats gets a number.
fn numbered(mut figures: Vec<Figure>) -> Vec<Figure> {
    let mut seen = BTreeSet::new();
    for (place, figure) in (1..).zip(&mut figures) {
        while !seen.insert(figure.title.clone()) {
            figure.title += &format!(" (chart {place})");
        }
    }
    figures
}

/// Follows one part of the figure with that title.
fn part<T: Default + Send + Sync + 'static>(
    figures: Memo<Vec<Figure>>,
    title: &str,
    of: fn(&Figure) -> T,
) -> Signal<T> {
    let title = title.to_owned();
    Signal::derive(move || {
        figures.read().iter().find(|it| it.title == title).map(of).unwrap_or_default()
    })
}

/// Downloads `figure` as an SVG file, named after its title. It takes along what the page says of it.
fn save(state: State, section: &Section, figure: Figure, backdrop: Option<String>) {
    let figure = if figure.note.is_empty() { figure.with_note(section.lead) } else { figure };
    let context = state.with_scene(|scene| [label(scene.group), scene.part.size_in_words()]);
    let context = context.into_iter().filter(|it| !it.is_empty() && !section.needs.is_empty());
    let figure = figure.in_context(&Vec::from_iter(context).join("; "));
    let words = figure.title.split(|it: char| !it.is_ascii_alphanumeric());
    let mut name = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-").to_lowercase();
    name.truncate(MAX_FILE_NAME);
    let svg = standalone(&[figure], Grid::PAPER, |_| backdrop.clone());
    download::save(&format!("{name}.svg"), "image/svg+xml", &svg);
}

fn section(state: State, section: &'static Section, figures: Memo<Vec<Figure>>) -> impl IntoView {
    // A chart that keeps its title keeps its elements too, and so its open table and its focus.
    let keys =
        move || figures.read().iter().map(|it| (it.title.clone(), it.height)).collect::<Vec<_>>();
    let chart = move |(title, height): (String, u32)| {
        let plot = part(figures, &title, |it| it.plot.clone());
        let rows = part(figures, &title, |it| it.rows.clone());
        let backdrop = part(figures, &title, |it| it.backdrop.clone());
        let figure = part(figures, &title, Figure::clone);
        let save = Callback::new(move |backdrop| save(state, section, figure.get(), backdrop));
        view! {
            <Chart title plot rows height=f64::from(height) save>
                {move || backdrop.get().map(|pixels| view! { <Raster pixels /> })}
            </Chart>
        }
    };
    let content = move |was_open: Memo<bool>| {
        view! {
            <Show when=move || was_open.get()>
                <p class="lead">{section.lead}</p>
                {section.controls.map(|controls| controls(state))}
                <div class="grid"><For each=keys key=Clone::clone children=chart /></div>
            </Show>
        }
        .into_any()
    };
    let place = Fold { id: section.id, title: section.title };
    view! { <div class="evidence">{fold(state, place, section.is_open, content)}</div> }
}
