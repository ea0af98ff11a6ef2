//! Slices and radius sweeps as one SVG, side by side.

use anyhow::Result;
use flatlab_results::digits::figure;
use flatlab_shared::measure::Slice;
use plotters::prelude::*;

use super::picture::{Scale, is_surface};
use crate::svg::{Area, COLOURS, PANEL, frame, offset_tick, page, tick};

/// A measure's name, and its value at each radius.
pub type Curve = (&'static str, Vec<(f64, Option<f64>)>);

/// `examples` says which images the losses cover.
pub fn svg(slices: &[&Slice], curves: &[Curve], examples: &str) -> Result<String> {
    let count = slices.len() + usize::from(!curves.is_empty());
    page((PANEL.0 * count as u32, PANEL.1), |page| {
        for (index, area) in page.split_evenly((1, count)).iter().enumerate() {
            match slices.get(index) {
                Some(slice) if is_surface(slice) => surface(area, slice, examples)?,
                Some(slice) => line(area, slice, examples)?,
                None => sweep(area, curves, examples)?,
            }
        }
        Ok(())
    })
}

fn overflow_note(slice: &Slice) -> &'static str {
    if slice.losses.contains(&None) { "; × overflowed" } else { "" }
}

fn line(area: &Area<'_>, slice: &Slice, examples: &str) -> Result<()> {
    let ([least, most], span) =
        (Scale::of(slice.losses.iter().flatten().copied()).0, -slice.offsets[0]);
    let mut chart = frame(
        area,
        "Loss along a random direction",
        &format!("{examples}{}", overflow_note(slice)),
    )?
    .build_cartesian_2d(-span..span, (least / 1.5..most * 1.5).log_scale())?;
    let offset = offset_tick(span);
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).x_label_formatter(&offset).y_label_formatter(&tick);
    mesh.x_desc("offset (filter norms)").y_desc("cross-entropy (nats)").draw()?;
    let points: Vec<(f64, Option<f64>)> =
        slice.offsets.iter().copied().zip(slice.losses.iter().copied()).collect();
    for stretch in points.split(|point| point.1.is_none()) {
        let stretch = stretch.iter().filter_map(|&(x, loss)| Some((x, loss?.max(least))));
        chart.draw_series(
            LineSeries::new(stretch, COLOURS[0].filled().stroke_width(2)).point_size(2),
        )?;
    }
    let overflowed = points.iter().filter(|point| point.1.is_none());
    chart.draw_series(overflowed.map(|point| Cross::new((point.0, most), 4, BLACK)))?;
    Ok(())
}

fn surface(area: &Area<'_>, slice: &Slice, examples: &str) -> Result<()> {
    let (scale, offsets) = (Scale::of(slice.losses.iter().flatten().copied()), &slice.offsets);
    let (half, [least, most]) = ((offsets[1] - offsets[0]) / 2.0, scale.0.map(figure));
    let key =
        format!("{examples}; {least} (dark) to {most} nats, log scale{}", overflow_note(slice));
    let axis = offsets[0] - half..half - offsets[0];
    let mut chart = frame(area, "Loss over two random directions", &key)?
        .build_cartesian_2d(axis.clone(), axis)?;
    let offset = offset_tick(half);
    let mut mesh = chart.configure_mesh();
    mesh.disable_mesh().x_label_formatter(&offset).y_label_formatter(&offset);
    mesh.x_desc("first offset (filter norms)").y_desc("second offset (filter norms)").draw()?;
    for (index, loss) in slice.losses.iter().enumerate() {
        let (x, y) = (offsets[index % offsets.len()], offsets[index / offsets.len()]);
        match *loss {
            Some(loss) => {
                let colour = ViridisRGB::get_color(scale.share(loss));
                let corners = [(x - half, y - half), (x + half, y + half)];
                chart.plotting_area().draw(&Rectangle::new(corners, colour.filled()))?;
            }
            None => chart.plotting_area().draw(&Cross::new((x, y), 4, BLACK))?,
        }
    }
    Ok(())
}

fn sweep(area: &Area<'_>, curves: &[Curve], examples: &str) -> Result<()> {
    let shown = |&(radius, value): &(f64, Option<f64>)| {
        Some((radius, value?)).filter(|it| it.0 > 0.0 && it.1 > 0.0)
    };
    let points = curves.iter().flat_map(|curve| &curve.1).filter_map(shown);
    let [xs, ys] = [Scale::of(points.clone().map(|it| it.0)), Scale::of(points.map(|it| it.1))]
        .map(|Scale([least, most])| (least / 1.5..most * 1.5).log_scale());
    let subtitle = format!("{examples}; zeros and overflows are left out");
    let mut chart =
        frame(area, "Sharpness against the radius", &subtitle)?.build_cartesian_2d(xs, ys)?;
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).x_label_formatter(&tick).y_label_formatter(&tick);
    mesh.x_desc("radius").y_desc("sharpness").draw()?;
    for ((name, points), &colour) in curves.iter().zip(COLOURS.iter().cycle()) {
        let style = colour.filled().stroke_width(2);
        let drawn = chart
            .draw_series(LineSeries::new(points.iter().filter_map(shown), style).point_size(3))?;
        drawn.label(*name).legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
    }
    Ok(chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE)
        .draw()?)
}
