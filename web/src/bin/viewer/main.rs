//! The result viewer. It finds its data in the page, and takes over from the text that stands there.

mod feed;
mod fold;
mod gallery;
mod page;
mod picker;
mod picks;
mod probed;
mod scene;
mod section;
mod sections;
mod state;

use flatlab_results::page::Report;
use leptos::prelude::*;
use wasm_bindgen::JsCast;

fn main() {
    console_error_panic_hook::set_once();
    let find = |selector| document().query_selector(selector).ok().flatten();
    let (Some(main), Some(data)) = (find("main"), find("#flatlab-report")) else { return };
    match state::Results::of(Report::from_json(&data.text_content().unwrap_or_default())) {
        Ok(results) => {
            let feed = data.get_attribute("data-feed");
            main.set_inner_html("");
            mount_to(main.unchecked_into(), move || page::page(results, feed)).forget();
        }
        Err(cause) => {
            let Some(place) = find("#waiting") else { return };
            place.set_class_name("notice");
            _ = place.set_attribute("role", "alert");
            place.set_text_content(Some(&format!("This page has no charts, as {cause}")));
        }
    }
}
