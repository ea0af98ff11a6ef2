//! A section that folds away under its heading.

use flatlab_results::page::html::Fold;
use leptos::prelude::*;
use web_sys::{Element, Event};

use crate::state::State;

/// `content` is told whether it has ever been in view, and need make nothing before that.
pub fn fold(
    state: State,
    Fold { id, title }: Fold,
    starts_open: bool,
    content: impl FnOnce(Memo<bool>) -> AnyView,
) -> AnyView {
    let is_open = RwSignal::new(starts_open);
    Effect::watch(move || state.unfolding.track(), move |(), _, _| is_open.set(true), false);
    let was_open = Memo::new(move |before| is_open.get() || before == Some(&true));
    let toggle =
        move |event: Event| is_open.set(event_target::<Element>(&event).has_attribute("open"));
    view! {
        <details class="fold" open=move || is_open.get() on:toggle=toggle>
            <summary><h2>{title}</h2></summary>
            <div id=id>{content(was_open)}</div>
        </details>
    }
    .into_any()
}
