//! Keeps a served page up to date while its study trains.

use std::time::Duration;

use flatlab_results::page::{PROGRESS, Progress, Report};
use js_sys::Promise;
use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::Response;

use crate::state::Results;

/// What a reader may be about to press, or be reading off.
const POINTED_AT: &str = "summary:hover, figure:hover, button:hover, label:hover, table:hover";
const PAUSE: Duration = Duration::from_secs(2);
const LOST: &str =
    "Not live: flatlab serve does not answer. These are the last results that it sent.";

/// The text at `address`.
async fn fetch(address: &str) -> Result<String, JsValue> {
    let response: Response = JsFuture::from(window().fetch_with_str(address)).await?.dyn_into()?;
    let text = JsFuture::from(response.text()?).await?;
    text.as_string().filter(|_| response.ok()).ok_or(JsValue::NULL)
}

async fn pause() {
    let timer =
        Promise::new(&mut |wake, _| set_timeout(move || _ = wake.call0(&JsValue::NULL), PAUSE));
    _ = JsFuture::from(timer).await;
}

/// Makes a `change`, and scrolls so that what is under the pointer stays there.
fn keeping_place(change: impl FnOnce()) {
    let held = document().query_selector(POINTED_AT).ok().flatten();
    let held = held.map(|it| (it.get_bounding_client_rect().top(), it));
    change();
    request_animation_frame(move || {
        let Some((top, element)) = held.filter(|it| it.1.is_connected()) else { return };
        window().scroll_by_with_x_and_y(0.0, element.get_bounding_client_rect().top() - top);
    });
}

/// Sets `results` if those at `address` are not the ones that are `shown`.
async fn update(
    address: &str,
    shown: &mut String,
    results: RwSignal<Results>,
) -> Result<Progress, String> {
    let (json, progress) =
        (fetch(address).await.or(Err(LOST))?, fetch(PROGRESS).await.or(Err(LOST))?);
    if json != *shown {
        let newer = Results::of(Report::from_json(&json));
        let newer = newer
            .map_err(|cause| format!("Not live: the server's answer is of no use, as {cause}"))?;
        keeping_place(|| results.set(newer));
        *shown = json;
    }
    Ok(serde_json::from_str(&progress).unwrap_or_default())
}

/// Sets `results` whenever those at `address` change, and shows how far their runs have got.
pub fn follow(address: String, results: RwSignal<Results>) -> impl IntoView {
    let state = RwSignal::new(Ok(Progress::default()));
    spawn_local(async move {
        let mut shown = results.read_untracked().report.to_json();
        loop {
            state.set(update(&address, &mut shown, results).await);
            pause().await;
        }
    });
    let line = Memo::new(move |_| match state.get() {
        Ok(Progress { runs, .. }) if runs.is_empty() => "Live: this page follows its files.".into(),
        Ok(Progress { runs, time_left, .. }) if time_left.is_empty() => format!("Live: {runs}."),
        Ok(Progress { runs, time_left, .. }) => format!("Live: {runs}; {time_left}."),
        Err(cause) => cause,
    });
    let share = move || state.get().ok().filter(|it| !it.runs.is_empty()).map(|it| it.share);
    view! {
        <div class="live">
            <p role="status">{line}</p>
            <progress aria-label="Training done" hidden=move || share().is_none() value=share />
        </div>
    }
}
