//! What the finished race does and does not show, by the tests of `flatlab compare`.

use flatlab_results::chart::Rows;
use flatlab_results::comparison::{Arm, Comparison, compare};
use flatlab_results::digits::{percent, significant};
use flatlab_web::lessons::race::Picture;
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

fn row(arm: &Arm, all: &Comparison) -> [String; 4] {
    let runs = arm.metrics.get(METRIC);
    let mean = runs.map_or("–".into(), |it| percent(it.sample.mean));
    let each = runs.iter().flat_map(|it| &it.values).map(|&it| percent(it)).collect::<Vec<_>>();
    let difference =
        all.comparisons.iter().find(|it| it.method == arm.method && it.metric == METRIC);
    let verdict = match difference.map(|it| (it.difference.zip(it.holm_p), it.note)) {
        Some((Some((difference, p)), _)) => {
            let finding = match (p < 0.05, difference > 0.0) {
                (false, _) => "No detectable difference",
                (true, true) => "Better",
                (true, false) => "Worse",
            };
            format!("{finding}: {:+.2} points, p = {}", 100.0 * difference, significant(p, 2))
        }
        Some((None, note)) => format!("No test: {}", note.unwrap_or_default()),
        None => "–".into(),
    };
    [arm.method.to_uppercase(), mean, each.join(", "), verdict]
}

pub fn view(picture: Memo<Option<Picture>>) -> impl IntoView {
    move || {
        let results = picture.read().as_ref().filter(|it| it.is_over())?.results();
        let all = compare(&results, None).ok()?;
        let header = ["Method", "Test accuracy", "Each seed", "Against SGD"];
        let rows = Rows::new(header, all.arms.iter().map(|it| row(it, &all)));
        Some(captioned("The result", rows))
    }
}
