//! What each method makes of the first seed: its boundary, or the images that flip.

use flatlab_kernels::image::SIDE;
use flatlab_results::chart::Pixels;
use flatlab_results::colour::Colour;
use flatlab_web::lessons::race::{Fragile, METHODS, Picture};
use flatlab_web::raster::Raster;
use flatlab_web::table::AsTable;
use leptos::prelude::*;

use crate::decision_plot::{self, DecisionPlot};

const CLOTHES: [&str; 10] = [
    "T-shirt", "Trousers", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Boot",
];

fn fragile(image: Fragile) -> impl IntoView {
    let pixels =
        Pixels::new([SIDE; 2], |column, row| (Colour([image.pixels[row * SIDE + column]; 3]), 1.0));
    let [own, other] = image.classes.map(|it| CLOTHES[it]);
    view! {
        <li>
            <Raster pixels />
            <span>{own}" or "{other.to_lowercase()}<br /><b class="flip">{format!("flips {:.0}%", 100.0 * image.flip_probability)}</b></span>
        </li>
    }
}

pub fn view(picture: Memo<Option<Picture>>) -> impl IntoView {
    let points =
        Memo::new(move |_| picture.read().as_ref().map(|it| it.points.clone()).unwrap_or_default());
    let has_images = Memo::new(move |_| picture.read().is_some() && points.read().is_empty());
    let panel = move |(place, method): (usize, &'static str)| {
        let decision_map =
            Signal::derive(move || picture.read().as_ref()?.runs[place].decision_map.clone());
        let images = Memo::new(move |_| Some(picture.read().as_ref()?.runs[place].fragile.clone()));
        let content = move || {
            match has_images.get() {
            true => view! {
                <p class="soft">
                    {move || match images.read().iter().flatten().next() {
                        Some(_) => "Likeliest to flip",
                        None => "Waiting for its first epoch",
                    }}
                </p>
                <ul class="fragile">{move || images.get().into_iter().flatten().map(fragile).collect_view()}</ul>
            }
            .into_any(),
            false => view! {
                <DecisionPlot decision_map points side=128 />
                <AsTable title=format!("{}’s answers", method.to_uppercase()) rows=Signal::derive(move || decision_plot::rows(decision_map.get())) />
            }
            .into_any(),
        }
        };
        view! {
            <figure class="method" style=format!("--method:{}", Colour::of_method(method))>
                <figcaption>{method.to_uppercase()}</figcaption>
                {content}
            </figure>
        }
    };
    view! { <div class="methods">{METHODS.into_iter().enumerate().map(panel).collect_view()}</div> }
}
