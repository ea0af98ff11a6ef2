//! A sweep over two settings, as a grid with a cell for each arm.

use crate::chart::{Axis, Figure, Kind, Plot};
use crate::colour::{BLUE, ORANGE};
use crate::runs::group_by;
use crate::titles::{Title, with_settings};

/// More would not fit across a phone, or down a page.
const MOST_LEVELS: [usize; 2] = [8, 30];
/// In pixels.
const ROW_HEIGHT: u32 = 42;
const AXIS_HEIGHT: u32 = 42;
/// The opacity of the weakest cell, and of the strongest. Text shows on both.
const SHADES: [f64; 2] = [0.06, 0.5];

/// What one arm's cell shows.
pub(super) struct Cell {
    /// One line or two.
    pub(super) text: String,
    /// From −1 to 1. Its sign chooses the colour.
    pub(super) strength: f64,
    pub(super) is_framed: bool,
}

/// The arms of one method that differ in two settings alone.
pub(super) struct SweepGrid<T> {
    /// The method, with any other swept settings.
    pub(super) name: String,
    /// Each setting's name and values: that along the bottom, and then that up the side.
    sides: [(String, Vec<String>); 2],
    /// Each arm's place among those values.
    cells: Vec<([usize; 2], T)>,
}

/// The distinct `values`: in rising order if they are numbers, else as they come.
fn levels<'a>(values: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut levels = Vec::from_iter(group_by(values, |&it| it).iter().map(|it| it[0].clone()));
    if levels.iter().all(|it| it.parse::<f64>().is_ok()) {
        let number = |level: &String| level.parse().unwrap_or(0.0);
        levels.sort_by(|a, b| f64::total_cmp(&number(a), &number(b)));
    }
    levels
}

impl<T> SweepGrid<T> {
    /// The grids among `arms`, and the arms that are in none. Of more than two swept settings, the
    /// last two make a grid for each value of the others.
    pub(super) fn all(arms: impl Iterator<Item = (Title, T)>) -> (Vec<Self>, Vec<T>) {
        let key = |(place, (title, _)): &(usize, (Title, T))| match &title.swept[..] {
            [others @ .., [a, _], [b, _]] => {
                Ok((with_settings(&title.method, others), [a.clone(), b.clone()]))
            }
            _ => Err(*place),
        };
        let (mut grids, mut rest) = (Vec::new(), Vec::new());
        for set in group_by(arms.enumerate(), key) {
            let value =
                |title: &Title, side: usize| title.swept[title.swept.len() - 2 + side][1].clone();
            let grid = key(&set[0]).ok().and_then(|(name, keys)| {
                let side = |side: usize| {
                    let values = Vec::from_iter(set.iter().map(|it| value(&it.1.0, side)));
                    (keys[side].clone(), levels(values.iter()))
                };
                // The setting with fewer values goes along the bottom.
                let order = if side(0).1.len() < side(1).1.len() { [0, 1] } else { [1, 0] };
                let sides = order.map(side);
                let fits = (0..2).all(|it| (2..=MOST_LEVELS[it]).contains(&sides[it].1.len()));
                fits.then_some((name, sides, order))
            });
            let arms = set.into_iter().map(|it| it.1);
            let Some((name, sides, order)) = grid else {
                rest.extend(arms.map(|it| it.1));
                continue;
            };
            let place = |title: &Title, side: usize| {
                let value = value(title, order[side]);
                sides[side].1.iter().take_while(|it| **it != value).count()
            };
            let cells = arms.map(|(title, item)| ([0, 1].map(|side| place(&title, side)), item));
            grids.push(Self { name, cells: cells.collect(), sides });
        }
        (grids, rest)
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &T> + Clone {
        self.cells.iter().map(|it| &it.1)
    }

    /// `key` names the cells of positive strength, and those of negative.
    pub(super) fn figure(
        &self,
        title: String,
        key: [&str; 2],
        cell: impl Fn(&T) -> Cell,
    ) -> Figure {
        let mut marks = Vec::new();
        for (place, item) in &self.cells {
            let (Cell { text, strength, is_framed }, at) =
                (cell(item), [place.map(|it| it as f64)]);
            let (name, colour) = if strength < 0.0 { (key[1], ORANGE) } else { (key[0], BLUE) };
            let opacity = SHADES[0] + (SHADES[1] - SHADES[0]) * strength.abs();
            marks.push(Kind::Cells(opacity).of(name, colour, at));
            marks.extend(is_framed.then(|| Kind::Frames.of("Significant", colour, at)));
            marks.push(Kind::Text.of("", colour, at).with_remarks([text]));
        }
        let height = AXIS_HEIGHT + ROW_HEIGHT * self.sides[1].1.len() as u32;
        let [x, y] = self.sides.clone().map(|(setting, levels)| Axis::names(setting, levels));
        Figure { height, ..Figure::of(title, Plot { x, y, marks }) }
    }
}
