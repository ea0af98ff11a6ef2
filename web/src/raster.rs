//! Pixels on a canvas.

use flatlab_results::chart::Pixels;
use leptos::html::Canvas;
use leptos::prelude::*;
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, ImageData};

/// A canvas that shows `pixels`. Whatever holds it must describe it.
#[component]
pub fn Raster(
    /// What to show.
    #[prop(into)]
    pixels: Signal<Pixels>,
) -> impl IntoView {
    let canvas = NodeRef::<Canvas>::new();
    Effect::new(move |_| {
        let (canvas, Pixels { size, rgba }) = (canvas.get()?, pixels.get());
        let [width, height] = size.map(|it| it as u32);
        canvas.set_width(width);
        canvas.set_height(height);
        let image = ImageData::new_with_u8_clamped_array(Clamped(&rgba), width).ok()?;
        let context: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.unchecked_into();
        context.put_image_data(&image, 0.0, 0.0).ok()
    });
    view! { <canvas node_ref=canvas aria-hidden="true"></canvas> }
}
