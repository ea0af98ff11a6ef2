//! What every SVG picture has: a white page, titles, axes and colours.

use std::ops::Range;

use anyhow::Result;
use flatlab_results::colour::{BLUE, Colour, GREEN, ORANGE, PURPLE};
use flatlab_results::digits::figure;
use plotters::coord::Shift;
use plotters::prelude::{
    ChartBuilder, DrawingArea, IntoDrawingArea, RGBColor, SVGBackend, Text, WHITE,
};

pub const PANEL: (u32, u32) = (520, 480);
/// For lines that are no method's.
pub const COLOURS: [RGBColor; 4] = [rgb(BLUE), rgb(ORANGE), rgb(GREEN), rgb(PURPLE)];

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub const fn rgb(Colour([red, green, blue]): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

/// What `draw` makes of a white page of that `size`.
pub fn page(size: (u32, u32), draw: impl FnOnce(&Area<'_>) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        draw(&page)?;
        page.present()?;
    }
    Ok(svg)
}

pub fn frame<'a, 'b, 'c>(
    area: &'a Area<'c>,
    title: &str,
    subtitle: &str,
) -> Result<ChartBuilder<'a, 'b, SVGBackend<'c>>> {
    area.draw(&Text::new(title.to_owned(), (20, 12), ("sans-serif", 20)))?;
    area.draw(&Text::new(subtitle.to_owned(), (20, 36), ("sans-serif", 15)))?;
    let mut builder = ChartBuilder::on(area);
    builder.margin(20).margin_top(62).x_label_area_size(40).y_label_area_size(64);
    Ok(builder)
}

pub fn tick(value: &f64) -> String {
    let text = figure(*value);
    if text.contains('.') && !text.contains('e') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

/// For an axis through 0, where the tick that should be 0 has a rounding error.
pub fn offset_tick(span: f64) -> impl Fn(&f64) -> String {
    move |value| tick(if value.abs() < 1e-9 * span { &0.0 } else { value })
}

/// A range that holds `values` with a margin, and is never empty.
pub fn span(values: impl Iterator<Item = f64> + Clone) -> Range<f64> {
    let [least, most] = [f64::min, f64::max].map(|end| values.clone().reduce(end).unwrap_or(0.0));
    let margin = (0.04 * (most - least)).max(1e-3 * most.abs()).max(1e-12);
    least - margin..most + margin
}
