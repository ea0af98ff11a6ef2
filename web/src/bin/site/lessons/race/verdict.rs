//! What the finished race does and does not show, by the tests of `flatlab compare`.

use flatlab_results::chart::Rows;
use flatlab_results::comparison::{Arm, Difference, compare};
use flatlab_results::digits::{percent, significant};
use flatlab_web::lessons::race::Picture;
use leptos::html::Div;
use leptos::prelude::*;

use crate::parts::captioned;

const METRIC: &str = "test_accuracy";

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

fn row(arm: &Arm) -> [String; 3] {
    let runs = arm.metrics.get(METRIC);
    let mean = runs.map_or("–".into(), |it| percent(it.sample.mean));
    let each = runs.iter().flat_map(|it| &it.values).map(|&it| percent(it)).collect::<Vec<_>>();
    [arm.method.to_uppercase(), mean, each.join(", ")]
}

fn sentence(it: &Difference) -> String {
    let method = it.method.to_uppercase();
    let Some((difference, p)) = it.difference.zip(it.holm_p) else {
        return format!("{method} is not tested against SGD: {}.", it.note.unwrap_or_default());
    };
    let finding = match (p < 0.05, difference > 0.0) {
        (false, _) => "shows no detectable difference from",
        (true, true) => "is better than",
        (true, false) => "is worse than",
    };
    format!("{method} {finding} SGD: {:+.2} points, p = {}.", 100.0 * difference, significant(p, 2))
}

pub fn view(picture: Memo<Option<Picture>>) -> impl IntoView {
    let found = Memo::new(move |_| {
        let results = picture.read().as_ref().filter(|it| it.is_over())?.results();
        let all = compare(&results, None).ok()?;
        let tests = all.comparisons.iter().filter(|it| it.metric == METRIC);
        let rows = Rows::new(["Method", "Test accuracy", "Each seed"], all.arms.iter().map(row));
        Some((Vec::from_iter(tests.map(sentence)), rows))
    });
    let said = move || {
        let sentences = found.get().into_iter().flat_map(|it| it.0);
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
        <div class="result" role="status" node_ref=place>{said}</div>
        {move || found.get().map(|it| captioned("The result", it.1))}
    }
}
