//! Play, pause, step and reset.

use std::time::Duration;

use flatlab_web::controls::button;
use leptos::prelude::*;

/// Whether a picture is playing. It starts so, unless the visitor has asked for less motion.
pub fn autoplay() -> RwSignal<bool> {
    let query = window().match_media("(prefers-reduced-motion: reduce)").ok().flatten();
    RwSignal::new(!query.is_some_and(|it| it.matches()))
}

#[component]
pub fn Player(
    playing: RwSignal<bool>,
    /// Milliseconds from one step of play to the next. Without it, the lesson follows `playing` itself.
    #[prop(optional)]
    pace: Option<u64>,
    /// While it holds, play waits.
    #[prop(into, optional)]
    is_busy: Signal<bool>,
    /// Whether no step is left.
    #[prop(into, optional)]
    is_over: Signal<bool>,
    #[prop(into)] step: Callback<()>,
    #[prop(into)] reset: Callback<()>,
) -> impl IntoView {
    let tick = move || {
        if playing.get_untracked() && !is_busy.get_untracked() && !is_over.get_untracked() {
            step.run(());
        }
    };
    if let Some(Ok(timer)) =
        pace.map(|it| set_interval_with_handle(tick, Duration::from_millis(it)))
    {
        on_cleanup(move || timer.clear());
    }
    let toggle = move |_| {
        playing.set(is_over.get() || !playing.get());
        if is_over.get() {
            reset.run(());
        }
    };
    let step_once = move |()| {
        playing.set(false);
        step.run(());
    };
    let name = move || match (is_over.get(), playing.get()) {
        (true, _) => "Replay",
        (false, true) => "Pause",
        (false, false) => "Play",
    };
    view! {
        <div class="player" aria-busy=move || is_busy.get().to_string()>
            <button class="primary" on:click=toggle>{name}</button>
            {button("Step", is_over, Callback::new(step_once))}
            <button on:click=move |_| reset.run(())>"Reset"</button>
        </div>
    }
}
