//! What a chart shows, apart from how large it is drawn.

use super::axis::Axis;
use super::mark::{Kind, Mark};
use super::rows::Rows;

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

impl Plot {
    /// Whether both its axes are of names.
    pub(super) fn is_grid(&self) -> bool {
        self.x.has_names() && self.y.has_names()
    }

    /// What the pointer says of one point of one mark, given their places in their lists.
    pub fn describe(&self, mark: usize, point: usize) -> String {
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
    pub fn rows(&self) -> Rows {
        let side = usize::from(self.y.has_names());
        let [keys, values] = [side, 1 - side].map(|it| [&self.x, &self.y][it]);
        let (mut header, mut cells) = (vec![keys.label.clone()], Vec::new());
        for mark in self.marks.iter().filter(|it| it.is_data()) {
            let known = header[1..].iter().position(|it| *it == mark.name);
            let column = known.map_or(header.len(), |it| it + 1);
            header.extend(known.is_none().then(|| mark.name.clone()));
            for (index, point) in mark.points.iter().enumerate() {
                // A tile's two coordinates only place it; its figure is in its remark.
                let own = mark.remarks.get(index).filter(|_| matches!(mark.kind, Kind::Tiles(_)));
                let value = values.text(point[1 - side]);
                let text = match own.filter(|it| !it.is_empty()) {
                    Some(own) => format!("{own} at {value}"),
                    None => value,
                };
                cells.push((keys.snapped(point[side]), column, text));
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
