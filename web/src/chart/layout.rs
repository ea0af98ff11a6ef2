//! From a plot and a size to paths and labels, in pixels.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::axis::Scale;
use super::{Kind, Mark, Plot};

/// About the width of one character of a label.
const CHARACTER: f64 = 6.8;
const LEGEND_ROW: f64 = 18.0;
const DOT: f64 = 4.5;
/// A mark with more dots than this has smaller ones.
const CROWD: usize = 25;

#[derive(Clone, PartialEq)]
pub(super) struct Path {
    pub(super) outline: String,
    pub(super) stroke: String,
    pub(super) fill: String,
    pub(super) width: f64,
    pub(super) opacity: f64,
    pub(super) dashes: Option<&'static str>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Label {
    pub(super) text: String,
    pub(super) transform: String,
    pub(super) anchor: &'static str,
}

/// Where a point was drawn, and its mark's and its own number.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spot {
    pub(super) at: [f64; 2],
    pub(super) mark: usize,
    pub(super) point: usize,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Layout {
    pub(super) size: [f64; 2],
    /// Those of the area within the axes: the bottom left, and the top right.
    pub(super) corners: [[f64; 2]; 2],
    pub(super) paths: Vec<Path>,
    pub(super) labels: Vec<Label>,
    pub(super) spots: Vec<Spot>,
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
        let radius = if mark.points.len() > CROWD { DOT / 2.0 } else { DOT };
        if mark.kind == Kind::Band {
            return self.band(&mark.points);
        }
        for (index, &point) in mark.points.iter().enumerate() {
            is_joined &= mark.kind != Kind::Intervals || index % 2 == 1;
            let [x, y] = self.place(point);
            let _ = match mark.kind {
                Kind::Level if y.is_finite() => write!(outline, "M{left:.1} {y:.1}H{right:.1}"),
                Kind::Upright if x.is_finite() => write!(outline, "M{x:.1} {top:.1}V{bottom:.1}"),
                _ if !(x + y).is_finite() => Ok(()),
                Kind::Dots | Kind::Rings => outline.write_str(&circle([x, y], radius)),
                Kind::Ticks => write!(outline, "M{x:.1} {:.1}v20", y - 10.0),
                Kind::Tiles(side) => {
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

pub(super) fn circle([x, y]: [f64; 2], radius: f64) -> String {
    let arc = format!("a{radius} {radius} 0 1 0");
    format!("M{:.1} {y:.1}{arc} {} 0{arc} {} 0", x - radius, 2.0 * radius, -2.0 * radius)
}

impl Path {
    fn of(mark: &Mark, outline: String) -> Self {
        let (colour, none) = (mark.colour.to_string(), String::from("none"));
        let line = Self { stroke: colour.clone(), width: 2.5, opacity: 1.0, ..Self::rule(outline) };
        match mark.kind {
            Kind::Line | Kind::Intervals => line,
            Kind::Ticks => Self { stroke: "currentColor".into(), width: 2.0, ..line },
            Kind::Band => Self { stroke: none, fill: colour, opacity: 0.16, ..line },
            Kind::Tiles(_) => Self { fill: colour, width: 0.5, ..line },
            Kind::Thread => Self { width: 1.2, opacity: 0.45, ..line },
            Kind::Rings => Self { width: 1.5, ..line },
            Kind::Dots | Kind::Bars(_) => Self { stroke: none, fill: colour, opacity: 0.9, ..line },
            Kind::Dashed | Kind::Level | Kind::Upright => {
                Self { width: 1.5, dashes: Some("5 4"), ..line }
            }
        }
    }

    fn rule(outline: String) -> Self {
        let (stroke, fill) = ("currentColor".into(), "none".into());
        Self { outline, stroke, fill, width: 1.0, opacity: 0.13, dashes: None }
    }
}

impl Layout {
    /// The legend, above the plot, adds to `height`.
    pub(super) fn of(plot: &Plot, width: f64, height: f64) -> Self {
        let mut layout = Self::default();
        // Names up the side say what a legend would.
        let top = if plot.y.has_names() { 0.0 } else { layout.legend(&plot.marks, width) } + 8.0;
        layout.size = [width, top + height];
        let bottom = top + height - 42.0;
        let values = |axis: usize| plot.marks.iter().flat_map(move |it| extent(it, axis));
        let mut up = plot.y.fit(values(1), (bottom - top) / 42.0);
        if plot.y.has_names() {
            up.reverse();
            up.ticks.iter_mut().for_each(|it| it.1 = shortened(&it.1, 0.45 * width));
        }
        let widest = up.ticks.iter().map(|it| it.1.chars().count()).max().unwrap_or(0);
        let margin = if plot.y.has_names() { 10.0 } else { 28.0 };
        let (left, right) = (margin + CHARACTER * widest as f64, width - 12.0);
        let across = plot.x.fit(values(0), (right - left) / 70.0);
        let frame = Frame { scales: [across, up], corners: [[left, bottom], [right, top]] };

        layout.corners = frame.corners;
        layout.axes(plot, &frame);
        for (number, mark) in plot.marks.iter().enumerate() {
            layout.paths.push(Path::of(mark, frame.outline(mark)));
            let places = mark.points.iter().filter(|_| mark.is_data()).map(|&it| frame.place(it));
            let spots = places.enumerate().map(|(point, at)| Spot { at, mark: number, point });
            layout.spots.extend(spots.filter(|it| (it.at[0] + it.at[1]).is_finite()));
        }
        layout
    }

    fn axes(&mut self, plot: &Plot, frame: &Frame) {
        let ([[left, bottom], [right, top]], mut grid) = (frame.corners, String::new());
        for (value, text) in &frame.scales[0].ticks {
            let [x, _] = frame.place([*value, 0.0]);
            let _ = write!(grid, "M{x:.1} {top:.1}V{bottom:.1}");
            self.label(text, [x, bottom + 16.0], "middle");
        }
        for (value, text) in &frame.scales[1].ticks {
            let [_, y] = frame.place([0.0, *value]);
            let _ = write!(grid, "M{left:.1} {y:.1}H{right:.1}");
            self.label(text, [left - 6.0, y + 4.0], "end");
        }
        self.paths.push(Path::rule(grid));
        let axes = Path::rule(format!("M{left:.1} {top:.1}V{bottom:.1}H{right:.1}"));
        self.paths.push(Path { opacity: 0.5, ..axes });
        let label = shortened(&plot.x.label, self.size[0]);
        let reach = CHARACTER * label.chars().count() as f64 / 2.0;
        self.label(
            &label,
            [left.midpoint(right).min(self.size[0] - reach), bottom + 36.0],
            "middle",
        );
        if plot.y.has_names() {
            return;
        }
        let transform = format!("translate(12 {:.1}) rotate(-90)", top.midpoint(bottom));
        self.labels.push(Label { text: plot.y.label.clone(), transform, anchor: "middle" });
    }

    /// Returns its height. A lone mark needs none: the title says what it is.
    fn legend(&mut self, marks: &[Mark], width: f64) -> f64 {
        let mut listed = BTreeSet::new();
        let is_listed = |mark: &&Mark| {
            !mark.name.is_empty()
                && ![Kind::Thread, Kind::Band].contains(&mark.kind)
                && listed.insert(mark.name.clone())
        };
        if marks.iter().filter(|it| !it.name.is_empty()).count() < 2 {
            return 0.0;
        }
        let [mut x, mut y] = [2.0, LEGEND_ROW / 2.0];
        for mark in marks.iter().filter(is_listed) {
            let name = shortened(&mark.name, width - 24.0);
            let length = 36.0 + CHARACTER * name.chars().count() as f64;
            if x > 2.0 && x + length > width {
                [x, y] = [2.0, y + LEGEND_ROW];
            }
            let sample = match mark.kind {
                Kind::Dots | Kind::Rings => circle([x + 10.0, y], DOT),
                Kind::Bars(_) | Kind::Tiles(_) => {
                    format!("M{:.1} {:.1}h10v10h-10Z", x + 5.0, y - 5.0)
                }
                _ => format!("M{x:.1} {y:.1}h15"),
            };
            self.paths.push(Path::of(mark, sample));
            self.label(&name, [x + 21.0, y + 4.0], "start");
            x += length;
        }
        y + LEGEND_ROW / 2.0
    }

    fn label(&mut self, text: &str, [x, y]: [f64; 2], anchor: &'static str) {
        let transform = format!("translate({x:.1} {y:.1})");
        self.labels.push(Label { text: text.into(), transform, anchor });
    }
}

/// `text` within `room` pixels. Both its ends stay, since a sweep's arms differ in their last letters.
fn shortened(text: &str, room: f64) -> String {
    let (letters, most) = (text.chars().collect::<Vec<_>>(), (room / CHARACTER) as usize);
    if letters.len() <= most {
        return text.into();
    }
    let end = most.saturating_sub(1) / 2;
    letters[..end].iter().chain(&['…']).chain(&letters[letters.len() - end..]).collect()
}

/// The values that `mark` reaches along one axis.
fn extent(mark: &Mark, axis: usize) -> impl Iterator<Item = f64> {
    mark.points.iter().flat_map(move |&[x, y]| match (mark.kind, axis) {
        (Kind::Bars(width), 0) => [x - width / 2.0, x + width / 2.0],
        (Kind::Bars(_), _) => [0.0, y],
        (Kind::Tiles(side), _) => [-0.5, 0.5].map(|it| [x, y][axis] + it * side),
        _ => [[x, y][axis]; 2],
    })
}
