//! What a chart shows, apart from how large it is drawn.

use flatlab_results::colour::Colour;

use super::Axis;
use crate::table::Rows;

/// Some marks on two axes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plot {
    /// The axis along the bottom.
    pub x: Axis,
    /// The axis up the side.
    pub y: Axis,
    /// Later ones are drawn over earlier ones.
    pub marks: Vec<Mark>,
}

/// A series of points, and how to draw it. A point that is not finite leaves a gap.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// For the legend, the table and the pointer. A mark without a name is in none of them.
    pub name: String,
    /// Its colour.
    pub colour: Colour,
    /// Its shape.
    pub kind: Kind,
    /// Each is x, then y.
    pub points: Vec<[f64; 2]>,
    /// What the pointer adds of each point, such as its seed. There may be none.
    pub remarks: Vec<String>,
}

/// The shapes of marks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A bold line.
    Line,
    /// A faint line, for one run beside a mean. It stays out of the legend.
    Thread,
    /// A dashed line, for a reference.
    Dashed,
    /// Dots.
    Dots,
    /// Hollow dots.
    Rings,
    /// A short upright stroke, for a mean among its runs.
    Ticks,
    /// A bold stroke between each two points.
    Intervals,
    /// A wash, for a spread. Each two points are its low and its high at one x. It stays out of
    /// the legend.
    Band,
    /// Squares of this side, in units of both axes.
    Tiles(f64),
    /// Bars from zero, this wide in units of x.
    Bars(f64),
    /// A dashed line across the plot at each point's y. Its x is ignored.
    Level,
    /// A dashed line up the plot at each point's x. Its y is ignored.
    Upright,
}

impl Kind {
    /// A mark of this kind.
    pub fn of(
        self,
        name: impl Into<String>,
        colour: Colour,
        points: impl IntoIterator<Item = [f64; 2]>,
    ) -> Mark {
        let points = points.into_iter().collect();
        Mark { name: name.into(), colour, kind: self, points, remarks: Vec::new() }
    }
}

impl Mark {
    /// A [`Kind::Level`] at `y`.
    pub fn level(name: impl Into<String>, colour: Colour, y: f64) -> Self {
        Kind::Level.of(name, colour, [[f64::NAN, y]])
    }

    /// A [`Kind::Upright`] at `x`.
    pub fn upright(name: impl Into<String>, colour: Colour, x: f64) -> Self {
        Kind::Upright.of(name, colour, [[x, f64::NAN]])
    }

    /// With a remark for each point.
    pub fn remarking(self, remarks: impl IntoIterator<Item = String>) -> Self {
        Self { remarks: remarks.into_iter().collect(), ..self }
    }

    pub(super) fn is_data(&self) -> bool {
        !self.name.is_empty() && !matches!(self.kind, Kind::Level | Kind::Upright)
    }
}

impl Plot {
    /// What the pointer says of one point of one mark.
    pub(super) fn describe(&self, mark: usize, point: usize) -> String {
        let mark = &self.marks[mark];
        let (name, [across, up]) = (&mark.name, mark.points[point]);
        let remark = mark.remarks.get(point).filter(|it| !it.is_empty());
        let remark = remark.map(|it| format!(" ({it})")).unwrap_or_default();
        let (across, up) = (self.x.text(across), self.y.text(up));
        if self.y.has_names() {
            format!("{up}, {name}{remark}: {across}")
        } else {
            format!("{name}{remark}: {up} at {across}")
        }
    }

    /// The same figures as a table: a row for each x, or for each name up the side, and a column
    /// for each name of a mark.
    pub(super) fn rows(&self) -> Rows {
        let side = usize::from(self.y.has_names());
        let [keys, values] = [side, 1 - side].map(|it| [&self.x, &self.y][it]);
        let (mut header, mut cells) = (vec![keys.label.clone()], Vec::new());
        for mark in self.marks.iter().filter(|it| it.is_data()) {
            let known = header[1..].iter().position(|it| *it == mark.name);
            let column = known.map_or(header.len(), |it| it + 1);
            header.extend(known.is_none().then(|| mark.name.clone()));
            for (index, it) in mark.points.iter().enumerate() {
                // A tile's two coordinates only place it; its figure is in its remark.
                let own = mark.remarks.get(index).filter(|_| matches!(mark.kind, Kind::Tiles(_)));
                let value = values.text(it[1 - side]);
                let text = match own.filter(|it| !it.is_empty()) {
                    Some(own) => format!("{own} at {value}"),
                    None => value,
                };
                cells.push((keys.snapped(it[side]), column, text));
            }
        }
        cells.sort_by(|a, b| a.0.total_cmp(&b.0));
        let row = |cells: &[(f64, usize, String)]| {
            let mut row = vec![String::new(); header.len()];
            row[0] = keys.text(cells[0].0);
            for &(_, column, ref text) in cells {
                let separator = if row[column].is_empty() { "" } else { ", " };
                row[column] += &format!("{separator}{text}");
            }
            row
        };
        Rows { body: cells.chunk_by(|a, b| a.0 == b.0).map(row).collect(), header }
    }
}
