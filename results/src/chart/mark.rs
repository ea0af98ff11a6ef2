//! A series of points, and the shapes that it can be drawn in.

use crate::colour::Colour;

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
    Faint,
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
    /// The cells of a grid of names, at this opacity.
    Cells(f64),
    /// Frames around such cells.
    Frames,
    /// Each point's remark, in a line or two that are centred on it.
    Text,
    /// Bars from zero, this wide in units of x.
    Bars(f64),
    /// A dashed line across the plot at each point's y. Its x is ignored.
    Horizontal,
    /// A dashed line up the plot at each point's x. Its y is ignored.
    Vertical,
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
    /// A [`Kind::Horizontal`] at `y`.
    pub fn horizontal(name: impl Into<String>, colour: Colour, y: f64) -> Self {
        Kind::Horizontal.of(name, colour, [[f64::NAN, y]])
    }

    /// A [`Kind::Vertical`] at `x`.
    pub fn vertical(name: impl Into<String>, colour: Colour, x: f64) -> Self {
        Kind::Vertical.of(name, colour, [[x, f64::NAN]])
    }

    /// With a remark for each point.
    pub fn with_remarks(self, remarks: impl IntoIterator<Item = String>) -> Self {
        Self { remarks: remarks.into_iter().collect(), ..self }
    }

    /// Whether its points are in the table, and answer the pointer.
    pub(super) fn is_data(&self) -> bool {
        !self.name.is_empty()
            && !matches!(
                self.kind,
                Kind::Horizontal | Kind::Vertical | Kind::Cells(_) | Kind::Frames
            )
    }

    /// The values that it reaches along one axis: 0 for x, 1 for y.
    pub(super) fn extent(&self, axis: usize) -> impl Iterator<Item = f64> {
        self.points.iter().flat_map(move |&[x, y]| match (self.kind, axis) {
            (Kind::Bars(width), 0) => [x - width / 2.0, x + width / 2.0],
            (Kind::Bars(_), _) => [0.0, y],
            (Kind::Tiles(side), _) => [-0.5, 0.5].map(|it| [x, y][axis] + it * side),
            _ => [[x, y][axis]; 2],
        })
    }
}
