//! The controls that choose the group, the metrics, the baseline and the methods.

use flatlab_results::render::Column;
use flatlab_results::runs::{Group, label};
use flatlab_results::titles::Title;
use leptos::prelude::*;

use crate::picks::Picks;
use crate::scene::{MANY_METHODS, Scene};
use crate::state::State;

/// One thing that can be picked.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Item {
    value: String,
    text: String,
    swatch: Option<String>,
}

impl Item {
    fn new(value: &str, text: String) -> Self {
        Self { value: value.into(), text, swatch: None }
    }

    fn of_metric(column: &Column<'_>) -> Self {
        Self::new(column.name, column.heading())
    }
}

/// The arms of the scene's group, picked or not.
fn arms(state: State, scene: &Scene<'_>) -> Vec<Item> {
    let comparison = state.comparison.get();
    let names = comparison.arms.iter().filter(|it| it.group == *scene.group).map(|it| &it.method);
    names.map(|name| Item::new(name, scene.part.title(name).short())).collect()
}

/// If it `is_live`, no control comes or goes, or changes its size, as results arrive.
pub fn picker(state: State, is_live: bool) -> impl IntoView {
    let items = |of: fn(State, &Scene<'_>) -> Vec<Item>| {
        Memo::new(move |_| state.with_scene(|scene| of(state, scene)))
    };
    let chosen = |of: fn(State, &Scene<'_>) -> String| {
        Memo::new(move |_| state.with_scene(|scene| of(state, scene)))
    };
    let groups = items(|state, _| {
        let item = |(group, _): &(Group, String)| match label(group) {
            name if name.is_empty() => Item::new("", "the runs".into()),
            name => Item::new(&name, name.clone()),
        };
        state.comparison.read().baselines.iter().map(item).collect()
    });
    let metrics = items(|_, scene| scene.part.columns.iter().map(Item::of_metric).collect());
    let others = items(|_, scene| {
        let first = scene.charted.first().map(|it| it.name);
        scene.part.columns.iter().filter(|it| Some(it.name) != first).map(Item::of_metric).collect()
    });
    let methods = items(|state, scene| {
        let swatch =
            |it: &Item| scene.colours.get(it.value.as_str()).map(|it| format!("background:{it}"));
        arms(state, scene).into_iter().map(|it| Item { swatch: swatch(&it), ..it }).collect()
    });
    let group = chosen(|_, scene| label(scene.group));
    let metric = chosen(|_, scene| scene.charted.first().map_or("", |it| it.name).into());
    let baseline = chosen(|state, scene| {
        let comparison = state.comparison.get();
        let wanted = comparison.baselines.iter().find(|it| it.0 == *scene.group).map(|it| &it.1);
        let mut names = baselines(state, scene).into_iter().map(|it| it.value);
        names.find(|it| Some(&it.to_lowercase()) == wanted).unwrap_or_default()
    });
    let baselines = items(baselines);
    let hide_all =
        move |_| state.picks.write().hide = methods.get().into_iter().map(|it| it.value).collect();
    view! {
        <section id="picks" class="card unprinted" class:steady=is_live aria-labelledby="picks-title">
            <h2 id="picks-title">"Question it"</h2>
            <div class="selects">
                {select(state, "Metric", metrics, metric, is_live, |it| &mut it.metric)}
                {select(state, "Baseline", baselines, baseline, is_live, |it| &mut it.baseline)}
                {select(state, "Evidence for", groups, group, false, |it| &mut it.group)}
                <button on:click=move |_| state.unfolding.notify()>"Unfold all"</button>
            </div>
            {pills(state, "Methods", methods, false, is_live, |it| &mut it.hide)}
            <div class="buttons" hidden=move || methods.read().len() < MANY_METHODS>
                <button on:click=move |_| state.picks.write().hide.clear()>"Pick every method"</button>
                <button on:click=hide_all>"Pick none"</button>
            </div>
            {pills(state, "Also chart", others, true, is_live, |it| &mut it.also)}
        </section>
    }
}

/// Each arm; and each family of several, whose arms then meet those nearest in their settings.
fn baselines(state: State, scene: &Scene<'_>) -> Vec<Item> {
    let mut items = arms(state, scene);
    for run in state.report().runs.iter().filter(|run| run.group == *scene.group) {
        if !run.family.is_empty() && !items.iter().any(|it| it.value == run.family) {
            let text = format!("{}, at the nearest settings", Title::named(&run.family).method);
            items.push(Item::new(&run.family, text));
        }
    }
    items
}

/// One of `items`. With nothing to choose between, it is not shown, unless it `stays`.
fn select(
    state: State,
    name: &'static str,
    items: Memo<Vec<Item>>,
    chosen: Memo<String>,
    stays: bool,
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
        <label hidden=move || !stays && items.read().len() < 2>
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
    stays: bool,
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
        <fieldset class="choice" hidden=move || !stays && items.read().is_empty()>
            <legend>{name}</legend>
            <div><For each=move || items.get() key=Item::clone children=pill /></div>
        </fieldset>
    }
}
