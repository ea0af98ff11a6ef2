//! The picture of a network on 2-D points: its regions, the band where it flips, and the points.

use std::fmt::Write;

use flatlab_results::chart::{Pixels, Rows};
use flatlab_results::colour::{Colour, RED};
use flatlab_results::digits::percent;
use flatlab_web::lessons::points::{DecisionMap, Point, Shape};
use flatlab_web::raster::Raster;
use leptos::prelude::*;

pub const SHAPES: &[(Shape, &str)] =
    &[(Shape::Spirals, "Spirals"), (Shape::Moons, "Moons"), (Shape::Rings, "Rings")];
pub const CLASS_NAMES: [&str; 6] = ["Blue", "Orange", "Green", "Pink", "Sky", "Grey"];

#[component]
pub fn DecisionPlot(
    #[prop(into)] decision_map: Signal<Option<DecisionMap>>,
    #[prop(into)] points: Signal<Vec<Point>>,
    /// The picture's resolution.
    side: usize,
) -> impl IntoView {
    let paint = move |decision_map: &DecisionMap| {
        Pixels::new([side; 2], |column, row| {
            let (class, probability) =
                decision_map.at([column, row].map(|it| (it as f32 + 0.5) / side as f32));
            // Two classes that tie flip half the time.
            let band = (2.0 * probability).min(1.0);
            (Colour::of_class(class).towards(RED, (2.5 * band).min(1.0)), 0.24 + 0.6 * band)
        })
    };
    let points = Memo::new(move |_| points.get());
    let dots = move |class: usize| {
        let outline = move || {
            let mut outline = String::new();
            for point in points.read().iter().filter(|it| it.class as usize == class) {
                let _ = write!(outline, "M{:.3} {:.3}h0", point.at[0], -point.at[1]);
            }
            outline
        };
        view! { <path class="rim" d=outline /><path d=outline stroke=Colour::of_class(class).to_string() /> }
    };
    view! {
        <div class="square">
            <Raster pixels=Signal::derive(move || decision_map.read().as_ref().map(paint).unwrap_or_default()) />
            <svg class="points" viewBox="-1 -1 2 2" aria-hidden="true">
                {(0..CLASS_NAMES.len()).map(dots).collect_view()}
            </svg>
        </div>
    }
}

/// The same picture in words, on a coarse grid.
pub fn rows(decision_map: Option<DecisionMap>) -> Rows {
    const SHARES: [f32; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];
    let row = |(name, down): (&str, f32)| {
        let cell = |right: f32| {
            let (class, probability) = decision_map.as_ref()?.at([right, down]);
            Some(format!("{}, flips {}", CLASS_NAMES[class], percent(probability.into())))
        };
        [name.into()].into_iter().chain(SHARES.into_iter().filter_map(cell)).collect()
    };
    Rows {
        header: ["Place", "Far left", "Left", "Centre", "Right", "Far right"]
            .map(String::from)
            .into(),
        body: ["Top", "Upper", "Middle", "Lower", "Bottom"]
            .into_iter()
            .zip(SHARES)
            .map(row)
            .collect(),
    }
}
