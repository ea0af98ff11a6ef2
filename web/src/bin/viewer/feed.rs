//! Keeps a served page up to date while its study trains.

use std::time::Duration;

use flatlab_results::page::Report;
use js_sys::Promise;
use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::Response;

use crate::state::Results;

const PAUSE: Duration = Duration::from_secs(2);
const LIVE: &str = "Live: this page follows the results as they are written.";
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

/// Sets `results` whenever those at `address` change, and returns a line on how that is going.
pub fn follow(address: String, results: RwSignal<Results>) -> Memo<String> {
    let state = RwSignal::new(String::from(LIVE));
    spawn_local(async move {
        let mut shown = results.read_untracked().report.to_json();
        loop {
            pause().await;
            state.set(match fetch(&address).await {
                Err(_) => LOST.into(),
                Ok(json) if json == shown => LIVE.into(),
                Ok(json) => match Results::of(Report::from_json(&json)) {
                    Err(cause) => format!("Not live: the server's answer is of no use, as {cause}"),
                    Ok(newer) => {
                        results.set(newer);
                        shown = json;
                        LIVE.into()
                    }
                },
            });
        }
    });
    Memo::new(move |_| state.get())
}
