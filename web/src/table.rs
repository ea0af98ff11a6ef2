//! Tables, shown outright or as a picture's alternative.

use flatlab_results::chart::Rows;
use leptos::prelude::*;

/// A table that scrolls, by keyboard too, where it does not fit.
#[component]
pub fn Table(
    /// Its name, for those who cannot see what stands above it.
    #[prop(into)]
    title: Signal<String>,
    /// Its text.
    #[prop(into)]
    rows: Signal<Rows>,
) -> impl IntoView {
    let row = |cells: Vec<String>| {
        let mut cells = cells.into_iter();
        let name = cells.next();
        view! { <tr><th scope="row">{name}</th>{cells.map(|it| view! { <td>{it}</td> }).collect_view()}</tr> }
    };
    let table = move || {
        let Rows { header, body } = rows.get();
        let header = header.into_iter().map(|it| view! { <th scope="col">{it}</th> });
        view! {
            <thead><tr>{header.collect_view()}</tr></thead>
            <tbody>{body.into_iter().map(row).collect_view()}</tbody>
        }
    };
    view! { <div class="scroll" tabindex="0"><table aria-label=title>{table}</table></div> }
}

/// A table that is folded away, and costs nothing until it is opened.
#[component]
pub fn AsTable(
    /// Its name.
    #[prop(into)]
    title: Signal<String>,
    /// Its text.
    #[prop(into)]
    rows: Signal<Rows>,
) -> impl IntoView {
    let (details, is_open) = (NodeRef::<leptos::html::Details>::new(), RwSignal::new(false));
    let follow = move || is_open.set(details.get().is_some_and(|it| it.has_attribute("open")));
    // When one chart replaces another, it inherits the element, which may be open already.
    Effect::new(follow);
    view! {
        <details class="as-table" node_ref=details on:toggle=move |_| untrack(follow)>
            <summary>"As a table"</summary>
            {move || is_open.get().then(|| view! { <Table title rows /> })}
        </details>
    }
}
