//! What a tab keeps for its reader, such as their place on a page while they follow a link.

use js_sys::Array;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, FocusOptions, HtmlElement, MouseEvent, Storage};

/// It lasts until the tab is closed. A browser may refuse it.
pub fn tab_storage() -> Option<Storage> {
    window().session_storage().ok()?
}

/// If the `click` is on a link, notes how far the page has scrolled, and which link that is.
pub fn keep(click: &MouseEvent) -> Option<()> {
    let link = click.target()?.dyn_into::<Element>().ok()?.closest("a[href^='#']").ok()??;
    let place = Array::of2(&window().scroll_y().ok()?.into(), &link.get_attribute("href")?.into());
    window().history().ok()?.replace_state(&place, "").ok()
}

/// Returns to the place that was kept in `main`, or else goes to its top.
pub fn go_to_kept(main: &HtmlElement) {
    let state = window().history().and_then(|it| it.state()).unwrap_or_default();
    let (place, main) = (state.dyn_into::<Array>().unwrap_or_default(), main.clone());
    // By then the page has been drawn.
    request_animation_frame(move || {
        let find = |href| main.query_selector(&format!("a[href='{href}']")).ok().flatten();
        let link = place.get(1).as_string().and_then(find).map(JsCast::unchecked_into);
        let options = FocusOptions::new();
        options.set_prevent_scroll(true);
        _ = link.unwrap_or(main).focus_with_options(&options);
        window().scroll_to_with_x_and_y(0.0, place.get(0).as_f64().unwrap_or(0.0));
    });
}
