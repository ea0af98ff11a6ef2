//! The pieces from which every lesson is laid out.

use flatlab_results::chart::Rows;
use flatlab_web::controls::{Notice, Stops};
use flatlab_web::table::Table;
use leptos::prelude::*;

pub const NOISES: Stops = &[0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0];
pub const RATES: Stops = &[0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0, 3.0, 10.0, 100.0];
pub const RHOS: Stops = &[0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0];
pub const LAMBDAS: Stops = &[0.0, 0.1, 0.3, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0];

/// Says why the link was not followed.
#[component]
pub fn LinkNotice(problem: RwSignal<Option<&'static str>>) -> impl IntoView {
    view! { <Notice text=Signal::derive(move || problem.get().map(String::from)) /> }
}

/// The lesson's sentence on what to look for.
#[component]
pub fn Takeaway(text: &'static str) -> impl IntoView {
    view! { <p class="takeaway"><b>"What to notice. "</b>{text}</p> }
}

/// A table under its title.
pub fn captioned(title: &'static str, rows: Rows) -> impl IntoView {
    view! { <figure><figcaption>{title}</figcaption><Table title rows /></figure> }
}

/// A few live figures, each under its name. `None` is one that has yet to arrive.
pub fn figures<const N: usize>(
    names: [&'static str; N],
    values: impl Fn() -> Option<[String; N]> + Send + Sync + 'static,
) -> impl IntoView {
    let values = Memo::new(move |_| values());
    let figure = |(place, name): (usize, &'static str)| {
        let value = move || values.read().as_ref().map_or("…".into(), |it| it[place].clone());
        view! { <div><dt>{name}</dt><dd>{value}</dd></div> }
    };
    view! { <dl class="figures">{names.into_iter().enumerate().map(figure).collect_view()}</dl> }
}
