//! From a plot and a size to paths and labels, in pixels.

use std::fmt::Write;

use super::axis::Scale;
use super::mark::{Kind, Mark};
use super::plot::Plot;
use super::shorten::shortened;
use super::svg::{Label, Path, Style, markup};
use crate::colour::GREY;

/// About the width of one character of a label.
pub(super) const CHARACTER_WIDTH: f64 = 6.8;
/// The usual distance between two ticks along the bottom.
const TICK_SPACING: f64 = 70.0;
const LEGEND_ROW: f64 = 18.0;
const LINE_HEIGHT: f64 = 15.0;
const DOT_RADIUS: f64 = 4.5;
/// The share of its place that a cell fills.
const CELL_SIDE: f64 = 0.93;
/// A mark with more dots than this has smaller ones.
const MANY_DOTS: usize = 25;

/// Where a point was drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlacedPoint {
    /// In pixels from the top left.
    pub at: [f64; 2],
    /// Its mark's place in the plot.
    pub mark: usize,
    /// Its own place in that mark.
    pub point: usize,
}

/// A plot at one size.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// Its width and height.
    pub size: [f64; 2],
    /// Those of the area within the axes: the bottom left, and the top right.
    pub corners: [[f64; 2]; 2],
    pub(super) paths: Vec<Path>,
    pub(super) labels: Vec<Label>,
    points: Vec<PlacedPoint>,
}

/// The area within the axes.
struct Frame {
    scales: [Scale; 2],
    /// The bottom left corner, and the top right.
    corners: [[f64; 2]; 2],
}

impl Frame {
    fn place(&self, point: [f64; 2]) -> [f64; 2] {
        let [from, to] = self.corners;
        [0, 1].map(|it| from[it] + self.scales[it].share(point[it]) * (to[it] - from[it]))
    }

    fn outline(&self, mark: &Mark) -> String {
        let [[left, bottom], [right, top]] = self.corners;
        let (mut outline, mut is_joined) = (String::new(), false);
        let radius = if mark.points.len() > MANY_DOTS { DOT_RADIUS / 2.0 } else { DOT_RADIUS };
        if mark.kind == Kind::Band {
            return self.band(&mark.points);
        }
        for (index, &point) in mark.points.iter().enumerate() {
            is_joined &= mark.kind != Kind::Intervals || index % 2 == 1;
            let [x, y] = self.place(point);
            let _ = match mark.kind {
                Kind::Horizontal if y.is_finite() => {
                    write!(outline, "M{left:.1} {y:.1}H{right:.1}")
                }
                Kind::Vertical if x.is_finite() => write!(outline, "M{x:.1} {top:.1}V{bottom:.1}"),
                _ if !(x + y).is_finite() => Ok(()),
                Kind::Dots | Kind::Rings => outline.write_str(&circle([x, y], radius)),
                Kind::Ticks => write!(outline, "M{x:.1} {:.1}v20", y - 10.0),
                Kind::Text => Ok(()),
                Kind::Tiles(_) | Kind::Cells(_) | Kind::Frames => {
                    let side = if let Kind::Tiles(side) = mark.kind { side } else { CELL_SIDE };
                    let [[a, b], [c, d]] =
                        [-0.5, 0.5].map(|it| self.place(point.map(|at| at + it * side)));
                    write!(outline, "M{a:.1} {b:.1}V{d:.1}H{c:.1}V{b:.1}Z")
                }
                Kind::Bars(width) => {
                    let [[a, base], [b, _]] =
                        [-0.5, 0.5].map(|side| self.place([point[0] + side * width, 0.0]));
                    write!(outline, "M{a:.1} {base:.1}V{y:.1}H{b:.1}V{base:.1}Z")
                }
                _ if is_joined => write!(outline, "L{x:.1} {y:.1}"),
                // A line of no length still shows, by its round ends.
                _ => write!(outline, "M{x:.1} {y:.1}h0"),
            };
            is_joined = (x + y).is_finite();
        }
        outline
    }

    /// Along the lows and back along the highs, in a piece for each stretch without a gap.
    fn band(&self, points: &[[f64; 2]]) -> String {
        let pairs = points.as_chunks::<2>().0.iter().map(|pair| pair.map(|it| self.place(it)));
        let (pairs, mut outline) = (pairs.collect::<Vec<_>>(), String::new());
        for stretch in pairs.split(|pair| !pair.as_flattened().iter().all(|it| it.is_finite())) {
            let highs = stretch.iter().rev().map(|pair| pair[1]);
            for (index, [x, y]) in stretch.iter().map(|pair| pair[0]).chain(highs).enumerate() {
                let _ = write!(outline, "{}{x:.1} {y:.1}", if index == 0 { 'M' } else { 'L' });
            }
        }
        outline
    }
}

fn circle([x, y]: [f64; 2], radius: f64) -> String {
    let arc = format!("a{radius} {radius} 0 1 0");
    format!("M{:.1} {y:.1}{arc} {} 0{arc} {} 0", x - radius, 2.0 * radius, -2.0 * radius)
}

impl Layout {
    /// Room for a plot, with nothing in it.
    pub fn blank(size: [f64; 2]) -> Self {
        Self { size, ..Self::default() }
    }

    /// The legend, above the plot, adds to `height`.
    pub fn of(plot: &Plot, width: f64, height: f64) -> Self {
        // Names up the side say what a legend would, and the title says what a lone mark is.
        let is_plain =
            plot.y.has_names() || plot.marks.iter().filter(|it| !it.name.is_empty()).count() < 2;
        Self::new(plot, [width, height], !is_plain)
    }

    /// The same, with a legend in any case, for a chart that has no page to explain it.
    pub fn with_key(plot: &Plot, width: f64, height: f64) -> Self {
        Self::new(plot, [width, height], true)
    }

    fn new(plot: &Plot, [width, height]: [f64; 2], has_legend: bool) -> Self {
        let mut layout = Self::default();
        let top = if has_legend { layout.legend(plot, width) } else { 0.0 } + 8.0;
        layout.size = [width, top + height];
        let bottom = top + height - 42.0;
        let values = |axis: usize| plot.marks.iter().flat_map(move |it| it.extent(axis));
        let mut up = plot.y.fit(values(1), (bottom - top) / 42.0);
        if plot.y.has_names() {
            up.reverse();
            shorten_ticks(&mut up, if plot.is_grid() { 0.25 } else { 0.47 } * width);
        }
        let margin = if plot.y.has_names() && !plot.is_grid() { 10.0 } else { 28.0 };
        let (left, right) = (margin + widest_tick(&up), width - 12.0);
        let fit = |spacing: f64| plot.x.fit(values(0), (right - left) / spacing);
        let across = fit(TICK_SPACING);
        // A round step may be as little as three quarters of the one that is asked for.
        let needed = (widest_tick(&across) + 4.0) / 0.75;
        let mut across = if needed > TICK_SPACING { fit(needed) } else { across };
        if plot.is_grid() {
            let room = (right - left) / across.ticks.len() as f64;
            shorten_ticks(&mut across, room);
        }
        let frame = Frame { scales: [across, up], corners: [[left, bottom], [right, top]] };

        layout.corners = frame.corners;
        layout.axes(plot, &frame);
        for (number, mark) in plot.marks.iter().enumerate() {
            layout.paths.push(Path::of(mark, frame.outline(mark)));
            if mark.kind == Kind::Text {
                layout.remarks(mark, &frame, plot.is_grid());
            }
            let places = mark.points.iter().filter(|_| mark.is_data()).map(|&it| frame.place(it));
            let points =
                places.enumerate().map(|(point, at)| PlacedPoint { at, mark: number, point });
            layout.points.extend(points.filter(|it| (it.at[0] + it.at[1]).is_finite()));
        }
        layout
    }

    /// The SVG of its axes and marks. Axes are in `currentColor`.
    pub fn paths(&self) -> String {
        markup(&self.paths)
    }

    /// The SVG of its text, for a font of 12 pixels.
    pub fn labels(&self) -> String {
        markup(&self.labels)
    }

    /// The point of a named mark that is nearest to `[x, y]`, if any is nearer than `within` pixels.
    pub fn nearest(&self, [x, y]: [f64; 2], within: f64) -> Option<PlacedPoint> {
        let distance = |point: &PlacedPoint| (point.at[0] - x).hypot(point.at[1] - y);
        let near = self.points.iter().filter(|it| distance(it) < within);
        near.min_by(|a, b| distance(a).total_cmp(&distance(b))).copied()
    }

    fn axes(&mut self, plot: &Plot, frame: &Frame) {
        let ([[left, bottom], [right, top]], mut grid) = (frame.corners, String::new());
        for (value, text) in &frame.scales[0].ticks {
            let [x, _] = frame.place([*value, 0.0]);
            let _ = write!(grid, "M{x:.1} {top:.1}V{bottom:.1}");
            let furthest = self.size[0] + 4.0 - width_of(text) / 2.0;
            self.label(text, [x.min(furthest), bottom + 16.0], Style::Middle);
        }
        for (value, text) in &frame.scales[1].ticks {
            let [_, y] = frame.place([0.0, *value]);
            let _ = write!(grid, "M{left:.1} {y:.1}H{right:.1}");
            self.label(text, [left - 6.0, y + 4.0], Style::End);
        }
        if !plot.is_grid() {
            self.paths.push(Path::rule(grid, 0.13));
            self.paths.push(Path::rule(format!("M{left:.1} {top:.1}V{bottom:.1}H{right:.1}"), 0.5));
        }
        let label = within(&[&plot.x.label], self.size[0]).concat();
        let middle = left.midpoint(right).min(self.size[0] - width_of(&label) / 2.0);
        self.label(&label, [middle, bottom + 36.0], Style::Middle);
        if !plot.y.has_names() || plot.is_grid() {
            self.label(&plot.y.label, [12.0, top.midpoint(bottom)], Style::Rotated);
        }
    }

    /// A line that is wider than its cell is left out, with those below it.
    fn remarks(&mut self, mark: &Mark, frame: &Frame, in_cells: bool) {
        let [[left, _], [right, _]] = frame.corners;
        let room = (right - left) / if in_cells { frame.scales[0].ticks.len() as f64 } else { 1.0 };
        for (&point, remark) in mark.points.iter().zip(&mark.remarks) {
            let lines = remark.lines().take_while(|line| 0.85 * width_of(line) < room);
            let [x, mut y] = frame.place(point);
            y += 4.0 - LINE_HEIGHT * (lines.clone().count() as f64 + 1.0) / 2.0;
            for line in lines {
                let half = if in_cells { 0.0 } else { width_of(line) / 2.0 };
                y += LINE_HEIGHT;
                self.label(line, [x.min(right - half).max(left + half), y], Style::Middle);
            }
        }
    }

    /// Returns its height.
    fn legend(&mut self, plot: &Plot, width: f64) -> f64 {
        let mut listed = Vec::<&Mark>::new();
        for mark in plot.marks.iter().filter(|it| ![Kind::Faint, Kind::Band].contains(&it.kind)) {
            if !mark.name.is_empty() && listed.iter().all(|it| it.name != mark.name) {
                listed.push(mark);
            }
        }
        let names = within(&Vec::from_iter(listed.iter().map(|it| it.name.as_str())), width - 24.0);
        let [mut x, mut y] = [2.0, LEGEND_ROW / 2.0];
        for (mark, name) in listed.into_iter().zip(names) {
            let length = 36.0 + width_of(&name);
            if x > 2.0 && x + length > width {
                [x, y] = [2.0, y + LEGEND_ROW];
            }
            let sample = match mark.kind {
                Kind::Dots | Kind::Rings => circle([x + 10.0, y], DOT_RADIUS),
                Kind::Ticks => format!("M{:.1} {:.1}v12", x + 10.0, y - 6.0),
                Kind::Bars(_) | Kind::Tiles(_) | Kind::Cells(_) | Kind::Frames => {
                    format!("M{:.1} {:.1}h10v10h-10Z", x + 5.0, y - 5.0)
                }
                _ => format!("M{x:.1} {y:.1}h15"),
            };
            // In rows, the colour tells the row, and the legend the shapes.
            let colour = if plot.y.has_names() && !plot.is_grid() { GREY } else { mark.colour };
            let kind = if let Kind::Cells(_) = mark.kind { Kind::Cells(0.5) } else { mark.kind };
            self.paths.push(Path::of(&kind.of("", colour, Vec::new()), sample));
            self.label(&name, [x + 21.0, y + 4.0], Style::Start);
            x += length;
        }
        if x > 2.0 { y + LEGEND_ROW / 2.0 } else { 0.0 }
    }

    fn label(&mut self, text: &str, at: [f64; 2], style: Style) {
        self.labels.push(Label { text: text.into(), at, style });
    }
}

fn width_of(text: &str) -> f64 {
    CHARACTER_WIDTH * text.chars().count() as f64
}

fn widest_tick(scale: &Scale) -> f64 {
    scale.ticks.iter().map(|it| width_of(&it.1)).fold(0.0, f64::max)
}

/// Each of `names` within `room` pixels.
fn within(names: &[&str], room: f64) -> Vec<String> {
    shortened(names, (room / CHARACTER_WIDTH) as usize)
}

fn shorten_ticks(scale: &mut Scale, room: f64) {
    let labels = within(&Vec::from_iter(scale.ticks.iter().map(|it| it.1.as_str())), room);
    scale.ticks.iter_mut().zip(labels).for_each(|(tick, label)| tick.1 = label);
}
