//! Sets out the sections of evidence, and says which of them these results cannot fill.

use flatlab_web::chart::Chart;
use leptos::prelude::*;

use crate::page::State;
use crate::scene::CROWD;
use crate::sections::{Figure, SECTIONS, Section};

pub fn sections(state: State) -> impl IntoView {
    let figures = |it: &'static Section| (it, Memo::new(move |_| (it.figures)(state)));
    let all: Vec<(&Section, Memo<Vec<Figure>>)> = SECTIONS.iter().map(figures).collect();
    let shown = all.iter().map(|&(it, figures)| section(state, it, figures)).collect_view();
    let missing = Memo::new(move |_| {
        let empty = all.iter().filter(|it| it.1.read().is_empty());
        empty.map(|(it, _)| (it.title, it.needs)).collect::<Vec<_>>()
    });
    let item =
        |(title, needs): (&'static str, &'static str)| view! { <li><b>{title}</b>": "{needs}</li> };
    view! {
        <div class:crowded=move || state.with_scene(|it| CROWD <= it.arms.len())>{shown}</div>
        <Show when=move || !missing.read().is_empty()>
            <section id="missing">
                <h2>"Not shown"</h2>
                <p class="lead">"The methods that are picked lack what these need."</p>
                <ul class="soft">{move || missing.get().into_iter().map(item).collect_view()}</ul>
            </section>
        </Show>
    }
}

fn section(state: State, section: &'static Section, figures: Memo<Vec<Figure>>) -> impl IntoView {
    // A chart that keeps its title keeps its elements too, and so its open table and its focus.
    let keys =
        move || figures.read().iter().map(|it| (it.title.clone(), it.height)).collect::<Vec<_>>();
    let chart = move |(title, height): (String, u32)| {
        let own = title.clone();
        let plot = Signal::derive(move || {
            let figures = figures.read();
            figures.iter().find(|it| it.title == own).map(|it| it.plot.clone()).unwrap_or_default()
        });
        view! { <Chart title plot height=f64::from(height) exports=true /> }
    };
    view! {
        <Show when=move || !figures.read().is_empty()>
            <section id=section.id class="evidence">
                <h2>{section.title}</h2>
                <p class="lead">{section.lead}</p>
                {section.controls.map(|controls| controls(state))}
                <div class="grid"><For each=keys key=Clone::clone children=chart /></div>
            </section>
        </Show>
    }
}
