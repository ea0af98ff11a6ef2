//! The lessons' site: its frame, and which page the address names.

mod connection;
mod contours;
mod decision_plot;
mod front;
mod lesson;
mod lessons;
mod parts;
mod place;
mod player;
mod training;

use flatlab_web::controls::Notice;
use flatlab_web::link::{address, on_navigation};
use leptos::html::Main;
use leptos::prelude::*;
use lessons::LESSONS;

const GUIDE: &str = include_str!(concat!(env!("OUT_DIR"), "/guide.html"));

fn main() {
    console_error_panic_hook::set_once();
    document().get_element_by_id("loading").inspect(|it| it.remove());
    mount_to_body(site);
}

fn site() -> impl IntoView {
    let (latest, main) = (RwSignal::new(address().0), NodeRef::<Main>::new());
    on_navigation(move || latest.set(address().0));
    let route = Memo::new(move |_| latest.get());
    Effect::watch(
        move || route.track(),
        move |(), _, _| main.get_untracked().inspect(place::go_to_kept),
        false,
    );
    window_event_listener(leptos::ev::click, |event| _ = place::keep(&event));
    let entry = move |(to, name): (&'static str, &'static str)| {
        let current = move || (route.read() == to.to_owned()).then_some("page");
        view! { <a href=format!("#/{to}") aria-current=current>{name}</a> }
    };
    let entries = LESSONS.iter().map(|it| (it.route, it.name)).chain([("guide", "For teachers")]);
    view! {
        <header>
            <a class="brand" href="#/"><img src="icon.svg" alt="" width="24" height="24" />"flatlab"</a>
            <nav aria-label="Lessons">{entries.map(entry).collect_view()}</nav>
        </header>
        <main node_ref=main tabindex="-1">
            {move || {
                let route = route.get();
                untrack(|| page(&route))
            }}
        </main>
    }
}

fn page(route: &str) -> AnyView {
    let place = LESSONS.iter().position(|it| it.route == route);
    document().set_title(match (place, route) {
        (Some(place), _) => LESSONS[place].question,
        (None, "guide") => "flatlab for teachers",
        (None, _) => "flatlab",
    });
    let Some(place) = place else {
        if route == "guide" {
            return view! { <article inner_html=GUIDE></article> }.into_any();
        }
        let lost =
            (!route.is_empty()).then(|| "This link names no lesson. Here they all are.".to_owned());
        return view! { <Notice text=Signal::stored(lost) />{front::page()} }.into_any();
    };
    let (lesson, next) = (&LESSONS[place], LESSONS.get(place + 1));
    view! {
        <h1>{lesson.question}</h1>
        <p class="lead">{lesson.lead}</p>
        {(lesson.view)()}
        {next.map(|it| view! { <p class="next"><a href=format!("#/{}", it.route)>"Next: "{it.question}</a></p> })}
    }
    .into_any()
}
