//! The controls that choose the group, the metrics, the baseline and the methods.

use flatlab_results::colour::Colour;
use flatlab_results::render::{Column, parts};
use flatlab_results::runs::label;
use leptos::prelude::*;

use crate::picks::Picks;
use crate::scene::{MANY_METHODS, Scene, colours};
use crate::state::State;

/// One thing that can be picked.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Item {
    value: String,
    text: String,
    swatch: Option<String>,
}

impl Item {
    fn named(name: &str, colour: Option<Colour>) -> Self {
        Self {
            value: name.into(),
            text: name.into(),
            swatch: colour.map(|it| format!("background:{it}")),
        }
    }

    fn of_metric(column: &Column<'_>) -> Self {
        Self { text: column.words(), ..Self::named(column.name, None) }
    }
}

pub fn picker(state: State) -> impl IntoView {
    let items = |of: fn(State, &Scene<'_>) -> Vec<Item>| {
        Memo::new(move |_| state.with_scene(|scene| of(state, scene)))
    };
    let chosen = |of: fn(State, &Scene<'_>) -> String| {
        Memo::new(move |_| state.with_scene(|scene| of(state, scene)))
    };
    let groups = items(|state, _| {
        let names = parts(&state.comparison.get()).into_keys().map(label).collect::<Vec<_>>();
        let item = |name: &String| match name.as_str() {
            "" => Item { text: "the runs".into(), ..Item::named("", None) },
            name => Item::named(name, None),
        };
        names.iter().map(item).collect()
    });
    let metrics = items(|_, scene| scene.part.columns.iter().map(Item::of_metric).collect());
    let others = items(|_, scene| {
        let first = scene.charted.first().map(|it| it.name);
        scene.part.columns.iter().filter(|it| Some(it.name) != first).map(Item::of_metric).collect()
    });
    let methods = items(|state, scene| {
        let report = state.report();
        let colours = colours(&report);
        let names = scene.part.arms.iter().map(|arm| arm.method.as_str());
        names.map(|name| Item::named(name, colours.get(name).copied())).collect()
    });
    let group = chosen(|_, scene| label(scene.group));
    let metric = chosen(|_, scene| scene.charted.first().map_or("", |it| it.name).into());
    let baseline = chosen(|state, scene| {
        let wanted = state.comparison.read().baseline.clone();
        let mut names = baselines(state, scene).into_iter().map(|it| it.value);
        names.find(|it| it.to_lowercase() == wanted.to_lowercase()).unwrap_or_default()
    });
    let baselines = items(baselines);
    let hide_all =
        move |_| state.picks.write().hide = methods.get().into_iter().map(|it| it.value).collect();
    view! {
        <section id="picks" class="card unprinted" aria-labelledby="picks-title">
            <h2 id="picks-title">"Question it"</h2>
            <div class="selects">
                {select(state, "Evidence for", groups, group, |it| &mut it.group)}
                {select(state, "Metric", metrics, metric, |it| &mut it.metric)}
                {select(state, "Baseline", baselines, baseline, |it| &mut it.baseline)}
            </div>
            {pills(state, "Methods", methods, false, |it| &mut it.hide)}
            <div class="buttons" hidden=move || methods.read().len() < MANY_METHODS>
                <button on:click=move |_| state.picks.write().hide.clear()>"Pick every method"</button>
                <button on:click=hide_all>"Pick none"</button>
            </div>
            {pills(state, "Also chart", others, true, |it| &mut it.also)}
        </section>
    }
}

/// Each arm; and each family of several, whose arms then meet those nearest in their settings.
fn baselines(state: State, scene: &Scene<'_>) -> Vec<Item> {
    let mut items: Vec<Item> =
        scene.part.arms.iter().map(|it| Item::named(&it.method, None)).collect();
    for run in state.report().runs.iter().filter(|run| run.group == *scene.group) {
        if !run.family.is_empty() && !items.iter().any(|it| it.value == run.family) {
            items.push(Item {
                text: format!("{}, at the nearest settings", run.family),
                ..Item::named(&run.family, None)
            });
        }
    }
    items
}

/// One of `items`. With nothing to choose between, it is not shown.
fn select(
    state: State,
    name: &'static str,
    items: Memo<Vec<Item>>,
    chosen: Memo<String>,
    field: fn(&mut Picks) -> &mut String,
) -> impl IntoView {
    let choose = move |event| *field(&mut state.picks.write()) = event_target_value(&event);
    let option = move |Item { value, text, .. }| {
        let own = value.clone();
        view! { <option value=value prop:selected=move || *chosen.read() == own>{text}</option> }
    };
    let none = move || {
        let is_none = !items.read().iter().any(|it| it.value == *chosen.read());
        is_none.then(|| view! { <option value="" disabled prop:selected=true>"none"</option> })
    };
    view! {
        <label hidden=move || items.read().len() < 2>
            <span>{name}</span>
            <select on:change=choose>
                {none}
                <For each=move || items.get() key=Item::clone children=option />
            </select>
        </label>
    }
}

/// Any of `items`. `field` lists those that are ticked if `lists_ticked`, and otherwise the rest.
fn pills(
    state: State,
    name: &'static str,
    items: Memo<Vec<Item>>,
    lists_ticked: bool,
    field: fn(&mut Picks) -> &mut Vec<String>,
) -> impl IntoView {
    let pill = move |Item { value, text, swatch }| {
        let own = value.clone();
        let is_ticked = move || field(&mut state.picks.get()).contains(&own) == lists_ticked;
        let change = move |event| {
            let mut picks = state.picks.write();
            field(&mut picks).retain(|it| *it != value);
            field(&mut picks)
                .extend((event_target_checked(&event) == lists_ticked).then(|| value.clone()));
        };
        view! {
            <label>
                <input type="checkbox" prop:checked=is_ticked on:change=change />
                <span>{swatch.map(|it| view! { <i style=it></i> })}{text}</span>
            </label>
        }
    };
    view! {
        <fieldset class="choice" hidden=move || items.read().is_empty()>
            <legend>{name}</legend>
            <div><For each=move || items.get() key=Item::clone children=pill /></div>
        </fieldset>
    }
}
