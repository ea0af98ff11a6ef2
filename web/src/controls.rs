//! Sliders, choices and notices. All are the browser's own controls, so keys and touch work.

use leptos::prelude::*;
use web_sys::{HtmlInputElement, PointerEvent};

use crate::link::Binding;

/// The values at which a slider stops, rising.
pub type Stops = &'static [f64];

/// Whether `value` lies within the range of `stops`. A link may name one between them.
pub fn within(stops: Stops, value: f64) -> bool {
    (stops[0]..=stops[stops.len() - 1]).contains(&value)
}

/// A slider over some round values.
#[component]
pub fn Slider(
    /// In words, then any symbol.
    label: &'static str,
    /// Where it stops.
    stops: Stops,
    /// What it sets.
    binding: Binding<f64>,
) -> impl IntoView {
    slider(label, Signal::stored(stops.to_vec()), binding)
}

/// A [`Slider`] whose stops may change. There must always be one.
pub fn slider(
    label: &'static str,
    stops: Signal<Vec<f64>>,
    binding: Binding<f64>,
) -> impl IntoView {
    let Binding { value, set } = binding;
    let last = move || stops.read().len() - 1;
    let place = move || {
        let value = value.get();
        stops.read().partition_point(|&it| it < value)
    };
    let slide = move |event| {
        let place = event_target::<HtmlInputElement>(&event).value_as_number();
        let stop = stops.read()[(place as usize).min(last())];
        set.run(stop);
    };
    let text = move || value.get().to_string();
    view! {
        <label class="slider">
            <span>{label}</span>
            <b aria-hidden="true">{text}</b>
            <input type="range" min="0" max=last prop:value=place aria-valuetext=text on:input=slide />
        </label>
    }
}

/// One of a few options, all in view.
#[component]
pub fn Choice<T: Copy + PartialEq + Send + Sync + 'static>(
    /// What is chosen. No other choice on the page may have this label.
    label: &'static str,
    /// Each value, and its name.
    options: &'static [(T, &'static str)],
    /// What it sets.
    binding: Binding<T>,
) -> impl IntoView {
    let Binding { value, set } = binding;
    let place = Signal::derive(move || options.iter().position(|it| it.0 == value.get()));
    let choose = Callback::new(move |place: usize| set.run(options[place].0));
    radios(label, options.iter().map(|it| it.1).collect(), place, choose)
}

fn radios(
    label: &'static str,
    names: Vec<&'static str>,
    chosen: Signal<Option<usize>>,
    choose: Callback<usize>,
) -> impl IntoView {
    let radio = |(place, name): (usize, &'static str)| {
        let is_chosen = move || chosen.get() == Some(place);
        view! {
            <label>
                <input type="radio" name=label prop:checked=is_chosen on:change=move |_| choose.run(place) />
                <span>{name}</span>
            </label>
        }
    };
    let radios = names.into_iter().enumerate().map(radio).collect_view();
    view! { <fieldset class="choice"><legend>{label}</legend><div>{radios}</div></fieldset> }
}

/// The seed, which fixes every draw.
#[component]
pub fn Seed(
    /// What it sets.
    binding: Binding<u32>,
) -> impl IntoView {
    let Binding { value, set } = binding;
    // What is no seed gives way to the last one.
    let enter = move |event| set.run(event_target_value(&event).parse().unwrap_or(value.get()));
    view! {
        <label class="seed">
            <span>"Seed"</span>
            <input type="number" min="0" max=u32::MAX prop:value=move || value.get().to_string() on:change=enter />
        </label>
    }
}

/// A button that may have nothing to do for now. A truly disabled one would drop the keyboard's focus.
pub fn button(name: &'static str, is_spent: Signal<bool>, press: Callback<()>) -> impl IntoView {
    let click = move |_| {
        if !is_spent.get() {
            press.run(());
        }
    };
    view! { <button aria-disabled=move || is_spent.get().to_string() on:click=click>{name}</button> }
}

/// Whether a pointer that went down at `start` is a finger that may be scrolling the page.
pub fn may_be_scrolling(start: [i32; 2], event: &PointerEvent) -> bool {
    /// As in `sliders.js`.
    const SLACK_PIXELS: u32 = 8;
    let [across, down] = [event.screen_x().abs_diff(start[0]), event.screen_y().abs_diff(start[1])];
    event.pointer_type() == "touch" && across <= down.max(SLACK_PIXELS)
}

/// Says what went wrong, while there is something to say.
#[component]
pub fn Notice(
    /// The message.
    #[prop(into)]
    text: Signal<Option<String>>,
) -> impl IntoView {
    let text = Memo::new(move |_| text.get());
    view! { <div role="alert">{move || text.get().map(|it| view! { <p class="notice">{it}</p> })}</div> }
}
