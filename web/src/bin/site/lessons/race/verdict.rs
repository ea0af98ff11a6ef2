//! The finished race's result. A worker takes the tests, which keeps them out of the first download.

use flatlab_results::chart::Rows;
use flatlab_web::controls::Notice;
use flatlab_web::lessons::race::Picture;
use flatlab_web::lessons::{Request, Scene};
use leptos::html::Div;
use leptos::prelude::*;

use crate::parts::captioned;
use crate::training::{Training, kind};

const HEADER: [&str; 3] = ["Method", "Test accuracy", "Each seed"];

pub fn divergence(picture: &Picture) -> Option<String> {
    let lost = picture.runs.iter().filter(|it| it.has_diverged);
    let lost: Vec<_> =
        lost.map(|it| format!("{} seed {}", it.method.to_uppercase(), it.seed)).collect();
    (!lost.is_empty()).then(|| {
        format!(
            "These runs diverged, and are in no mean: {}. Lower the learning rate.",
            lost.join(", ")
        )
    })
}

pub fn view(picture: Memo<Option<Picture>>) -> impl IntoView {
    let request = move || {
        let race = picture.read().as_ref().filter(|it| it.is_over())?.clone();
        Some(Request::of(Scene::Verdict(race), 0.0))
    };
    let judging = Training::of(request, Vec::new);
    let verdict = judging.picture(kind!(Verdict));
    let found = Memo::new(move |_| verdict.get().filter(|_| !judging.is_busy()));
    let said = move || {
        let sentences = found.get().into_iter().flat_map(|it| it.sentences);
        sentences.map(|it| view! { <p>{it}</p> }).collect_view()
    };
    // On a phone the buttons lie far below.
    let place = NodeRef::<Div>::new();
    Effect::new(move |_| {
        let is_narrow = window().match_media("(width < 52rem)").ok()??.matches();
        let place = place.get().filter(|_| found.read().is_some() && is_narrow)?;
        request_animation_frame(move || place.scroll_into_view());
        Some(())
    });
    view! {
        <Notice text=judging.problem />
        <div class="result" role="status" node_ref=place>{said}</div>
        {move || found.get().map(|it| captioned("The result", Rows::new(HEADER, it.rows)))}
    }
}
