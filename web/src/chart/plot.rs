//! What a chart shows, apart from how large it is drawn.

use super::Axis;
use crate::colour::Colour;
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
        Mark { name: name.into(), colour, kind: self, points: points.into_iter().collect() }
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

    pub(super) fn is_data(&self) -> bool {
        !self.name.is_empty() && !matches!(self.kind, Kind::Level | Kind::Upright)
    }
}

impl Plot {
    /// The same figures as a table: a row for each x, and a column for each mark.
    pub(super) fn rows(&self) -> Rows {
        let marks: Vec<&Mark> = self.marks.iter().filter(|it| it.is_data()).collect();
        let mut cells: Vec<(f64, usize, f64)> = Vec::new();
        for (column, mark) in marks.iter().enumerate() {
            cells.extend(mark.points.iter().map(|&[x, y]| (self.x.snapped(x), column + 1, y)));
        }
        cells.sort_by(|a, b| a.0.total_cmp(&b.0));
        let row = |cells: &[(f64, usize, f64)]| {
            let mut row = vec![String::new(); marks.len() + 1];
            row[0] = self.x.text(cells[0].0);
            for &(_, column, y) in cells {
                let separator = if row[column].is_empty() { "" } else { ", " };
                row[column] += &format!("{separator}{}", self.y.text(y));
            }
            row
        };
        let names = marks.iter().map(|it| it.name.clone());
        Rows {
            header: [self.x.label.clone()].into_iter().chain(names).collect(),
            body: cells.chunk_by(|a, b| a.0 == b.0).map(row).collect(),
        }
    }
}
