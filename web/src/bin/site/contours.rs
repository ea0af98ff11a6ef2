//! How a loss surface is shown: in shades, by how far the loss has risen from its middle, and as a table.

use flatlab_results::chart::Rows;
use flatlab_results::colour::Colour;
use flatlab_results::digits::figure;
use leptos::prelude::*;

/// The shade changes where the loss has risen by each of these.
const RISES: [f64; 7] = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];

fn shade(band: usize) -> Colour {
    let share = band as f32 / RISES.len() as f32;
    Colour([0xf4, 0xf9, 0xe4])
        .towards(Colour([0x2a, 0x9d, 0xa8]), (2.0 * share).min(1.0))
        .towards(Colour([0x1a, 0x1f, 0x5c]), (2.0 * share - 1.0).max(0.0))
}

pub fn shade_of(rise: f32) -> Colour {
    shade(RISES.partition_point(|&it| it < f64::from(rise)))
}

pub fn key() -> impl IntoView {
    let swatch = |(band, rise): (usize, &f64)| {
        view! { <span style=format!("--shade:{}", shade(band + 1))>{rise.to_string()}</span> }
    };
    view! { <p class="key soft">"Rise (nats)"{RISES.iter().enumerate().map(swatch).collect_view()}</p> }
}

/// Every fifth node of a square of `losses`, whose rows and columns both lie at those `offsets`.
pub fn rows(offsets: &[f64], losses: &[f64]) -> Rows {
    let (nodes, offsets) = (offsets.len(), offsets.iter().step_by(5));
    let row = |(losses, offset): (&[f64], &f64)| {
        [offset.to_string()]
            .into_iter()
            .chain(losses.iter().step_by(5).map(|&it| figure(it)))
            .collect()
    };
    let header = offsets.clone().map(|it| format!("First {it}"));
    Rows {
        header: ["Second".into()].into_iter().chain(header).collect(),
        body: losses.chunks(nodes).step_by(5).zip(offsets).map(row).collect(),
    }
}
