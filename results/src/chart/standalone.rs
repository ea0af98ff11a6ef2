//! Figures as a file for a paper: black on white, with text as text, and with no style sheet, script
//! or font of its own.

use std::fmt::Write;

use html_escape::encode_double_quoted_attribute;

use super::figure::Figure;
use super::layout::{CHARACTER_WIDTH, Layout};
use super::pixels::Pixels;
use super::svg::{Label, Style, escaped, markup};
use crate::spelling::wrapped;

/// In pixels, around each figure.
const MARGIN: f64 = 12.0;
const LINE_HEIGHT: f64 = 18.0;
const TITLE_CHARACTER_WIDTH: f64 = 8.4;

/// How figures are set out: from left to right, and then in the next row.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The most figures in a row.
    pub columns: usize,
    /// Of each column, in pixels.
    pub width: f64,
}

impl Grid {
    /// At 96 pixels to the inch, the width of a paper's text, where labels come to 9 points.
    pub const PAPER: Self = Self { columns: 1, width: 600.0 };
}

/// An SVG file of `figures`. `address` gives the `data:` address of a backdrop, so that each caller
/// can use the PNG encoder that it has.
pub fn standalone(
    figures: &[Figure],
    grid: Grid,
    address: impl Fn(&Pixels) -> Option<String>,
) -> String {
    let (inner, mut body, mut height) = (grid.width - 2.0 * MARGIN, String::new(), 0.0);
    // The axes of figures in one column line up.
    let y_axis = |it: &Figure| Layout::with_key(&it.plot, inner, it.height.into()).corners[0][0];
    let furthest = figures.iter().filter(|_| grid.columns == 1).map(y_axis).reduce(f64::max);
    for row in figures.chunks(grid.columns) {
        let left = |column: usize| MARGIN + grid.width * column as f64;
        let mut top = height + MARGIN;
        for (column, figure) in row.iter().enumerate() {
            let lines = heading(figure, [left(column), height + MARGIN], inner);
            top = lines.iter().fold(top, |top, line| f64::max(top, line.at[1] + 8.0));
            body += &markup(&lines);
        }
        for (column, figure) in row.iter().enumerate() {
            let indent = furthest.map_or(0.0, |furthest| furthest - y_axis(figure));
            let layout = Layout::with_key(&figure.plot, inner - indent, figure.height.into());
            let backdrop = figure.backdrop.as_ref().and_then(&address);
            body += &panel(&layout, [left(column) + indent, top], backdrop);
            height = f64::max(height, top + layout.size[1] + MARGIN);
        }
    }
    let width = grid.width * figures.len().min(grid.columns) as f64;
    let title = escaped(&Vec::from_iter(figures.iter().map(|it| it.title.as_str())).join("; "));
    format!(
        r##"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="12" stroke-linecap="round" stroke-linejoin="round">
<title>{title}</title>
<rect width="{width}" height="{height}" fill="#fff"/>
{body}</svg>
"##
    )
}

/// The lines of the title and of the note, below `[x, y]`.
fn heading(figure: &Figure, [x, mut y]: [f64; 2], width: f64) -> Vec<Label> {
    let mut lines = Vec::new();
    for (text, style, character) in [
        (&figure.title, Style::Title, TITLE_CHARACTER_WIDTH),
        (&figure.note, Style::Start, CHARACTER_WIDTH),
    ] {
        for text in wrapped(text, (width / character) as usize) {
            y += LINE_HEIGHT;
            lines.push(Label { text, at: [x, y - 6.0], style });
        }
    }
    lines
}

/// `layout` with its top left corner at `[x, y]`, over the picture at the address `backdrop`.
fn panel(layout: &Layout, [x, y]: [f64; 2], backdrop: Option<String>) -> String {
    let ([[left, bottom], [right, top]], mut svg) = (layout.corners, String::new());
    if let Some(address) = backdrop {
        let _ = writeln!(
            svg,
            r#"<image x="{:.1}" y="{:.1}" width="{:.1}" height="{:.1}" preserveAspectRatio="none" xlink:href="{}"/>"#,
            x + left,
            y + top,
            right - left,
            bottom - top,
            encode_double_quoted_attribute(&address)
        );
    }
    let (paths, labels) = (layout.paths().replace("currentColor", "#000"), layout.labels());
    let _ = writeln!(svg, "<svg x=\"{x}\" y=\"{y}\" overflow=\"visible\">\n{paths}{labels}</svg>");
    svg
}
