//! A bifurcation diagram as a picture: in the terminal, as bare pixels, or between axes.

use std::io::Cursor;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use flatlab_results::digits::figure;
use flatlab_shared::dynamics::Diagram;
use image::{GrayImage, ImageFormat, Luma};
use plotters::prelude::*;

use crate::svg::{COLOURS, frame, offset_tick, page, span};

const PAGE: (u32, u32) = (1100, 980);
/// The height of the upper of its two charts.
const UPPER: u32 = 680;
/// Of the terminal's picture, in letters. Each has 2 × 4 of Braille's dots.
const LETTERS: [usize; 2] = [78, 20];
const DOTS: [[u32; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];

/// Each visited cell's place from the top left, and its shade.
fn cells(Diagram { window, columns }: &Diagram) -> impl Iterator<Item = ([usize; 2], f64)> {
    columns.iter().enumerate().flat_map(move |(x, column)| {
        column.shades(window).map(move |(row, shade)| ([x, window.rows - 1 - row], shade))
    })
}

pub fn text(diagram: &Diagram) -> String {
    let (window, mut letters) = (&diagram.window, [[0x2800; LETTERS[0]]; LETTERS[1]]);
    for ([x, y], _) in cells(diagram) {
        let [x, y] = [x * 2 * LETTERS[0] / window.rates, y * 4 * LETTERS[1] / window.rows];
        letters[y / 4][x / 2] |= DOTS[y % 4][x % 2];
    }
    let line = |row: &[u32; LETTERS[0]]| {
        format!("│{}│\n", row.iter().filter_map(|&it| char::from_u32(it)).collect::<String>())
    };
    let ([left, right], [bottom, top]) = (window.lr.map(figure), window.w);
    let lines: String = letters.iter().map(line).collect();
    format!(
        "{lines}the learning rate runs across, from {left} to {right}; w runs up, from {bottom} to {top}"
    )
}

/// A pixel for each cell.
pub fn png(diagram: &Diagram) -> Result<Vec<u8>> {
    let window = &diagram.window;
    let mut image = GrayImage::from_pixel(window.rates as u32, window.rows as u32, Luma([255]));
    for ([x, y], shade) in cells(diagram) {
        image.put_pixel(x as u32, y as u32, Luma([(255.0 * (1.0 - shade)) as u8]));
    }
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

/// Those pixels between axes, above the Lyapunov exponents.
pub fn svg(diagram: &Diagram) -> Result<String> {
    let (Diagram { window, columns }, mut pixels) = (diagram, (0..0, 0..0));
    // Both axes of the upper chart run from 0 to 1, since the window may be too narrow to tick.
    let along = |[low, high]: [f64; 2]| {
        let size = low.abs().max(high.abs());
        let decimals = (2.0 - (high - low).log10().floor()).clamp(0.0, 17.0) as usize;
        move |share: &f64| match low + share * (high - low) {
            value if (1e-4..1e6).contains(&size) => format!("{value:.decimals$}"),
            value => figure(value),
        }
    };
    let (x_tick, y_tick) = (along(window.lr), along(window.w));
    let svg = page(PAGE, |page| {
        let (upper, lower) = page.split_vertically(UPPER);
        let title = format!("Where gradient descent ends up, for s = {}", window.s);
        let subtitle = format!(
            "{} starts at each rate; darker is more often visited; orbits that escape are left out",
            window.starts
        );
        let mut chart = frame(&upper, &title, &subtitle)?.build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.disable_mesh().x_label_formatter(&x_tick).y_label_formatter(&y_tick);
        mesh.x_desc("learning rate").y_desc("w").draw()?;
        pixels = chart.plotting_area().get_pixel_range();

        let exponents = columns.iter().enumerate().filter_map(|(x, it)| Some((x, it.lyapunov?)));
        // At a superstable cycle the exponent has no lower end.
        let exponents = exponents
            .map(|(x, ends)| (x as f64 / (window.rates - 1) as f64, ends.map(|it| it.max(-3.0))));
        let ys = span(exponents.clone().flat_map(|it| it.1).chain([0.0]));
        let tick = offset_tick(ys.end - ys.start);
        let subtitle = "the least (blue) and the greatest (orange) over the starts; above 0 is chaos; cut off at −3";
        let mut chart =
            frame(&lower, "Lyapunov exponents", subtitle)?.build_cartesian_2d(0.0..1.0, ys)?;
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).x_label_formatter(&x_tick).y_label_formatter(&tick);
        mesh.x_desc("learning rate").y_desc("exponent").draw()?;
        for (end, colour) in COLOURS[..2].iter().enumerate() {
            chart.draw_series(
                exponents.clone().map(|(x, ends)| Circle::new((x, ends[end]), 1, colour.filled())),
            )?;
        }
        Ok(())
    })?;
    let (xs, ys) = pixels;
    let image = format!(
        r#"<image x="{}" y="{}" width="{}" height="{}" preserveAspectRatio="none" href="data:image/png;base64,{}"/></svg>"#,
        xs.start,
        ys.start,
        xs.len(),
        ys.len(),
        BASE64_STANDARD.encode(png(diagram)?)
    );
    Ok(svg.replace("</svg>", &image))
}
