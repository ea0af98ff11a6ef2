//! Pictures made of pixels.

use flatlab_results::colour::Colour;
use leptos::html::Canvas;
use leptos::prelude::*;
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, ImageData};

/// A picture.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pixels {
    size: [usize; 2],
    rgba: Vec<u8>,
}

impl Pixels {
    /// A square one. `paint` is given a column and a row, counted from the top left, and returns a
    /// colour and its opacity.
    pub fn new(side: usize, paint: impl FnMut(usize, usize) -> (Colour, f32)) -> Self {
        Self::oblong([side; 2], paint)
    }

    /// The same, of any width and height.
    pub fn oblong(size: [usize; 2], mut paint: impl FnMut(usize, usize) -> (Colour, f32)) -> Self {
        let mut rgba = Vec::with_capacity(4 * size[0] * size[1]);
        for row in 0..size[1] {
            for column in 0..size[0] {
                let (Colour([red, green, blue]), opacity) = paint(column, row);
                rgba.extend_from_slice(&[red, green, blue, (255.0 * opacity) as u8]);
            }
        }
        Self { size, rgba }
    }
}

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
