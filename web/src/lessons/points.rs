//! Labelled points in the square from −1 to 1, and what a network makes of that square.

use std::f32::consts::{PI, TAU};

use flatlab_shared::metrics::Logits;
use flatlab_shared::numbers::Numbers;
use flatlab_shared::probe::Row;
use flatlab_shared::probe::flip::{margin, overtaking};
use flatlab_shared::random::{Purpose, Stream};
use serde::{Deserialize, Serialize};

const MAX_CLASSES: usize = 6;

/// One example.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// x, then y, which points up.
    pub at: [f32; 2],
    /// Its label.
    pub class: u32,
}

/// How points are scattered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    /// Three arms.
    Spirals,
    /// Two half circles that interlock.
    Moons,
    /// Three circles, one inside another.
    Rings,
    /// Six blobs that overlap.
    Clusters,
}

impl Shape {
    pub(crate) fn classes(self) -> usize {
        match self {
            Self::Moons => 2,
            Self::Spirals | Self::Rings => 3,
            Self::Clusters => MAX_CLASSES,
        }
    }

    /// `count` points, whose classes take turns. Each `split` has its own scatter.
    pub(crate) fn points(self, count: usize, seed: u32, split: u64) -> Vec<Point> {
        let draws = Stream::new(seed.into(), Purpose::LessonPoints, split).normals(2 * count);
        let polar = |radius: f32, angle: f32| [libm::cosf, libm::sinf].map(|it| radius * it(angle));
        let point = |(index, &[dx, dy]): (usize, &[f32; 2])| {
            let (class, along) = (index % self.classes(), (index as f32 + 0.5) / count as f32);
            let turn = class as f32 / self.classes() as f32;
            let ([x, y], scatter) = match self {
                Self::Spirals => (polar(0.1 + 0.8 * along, TAU * (turn + 0.8 * along)), 0.04),
                Self::Rings => (polar(0.15 + turn, TAU * along), 0.07),
                Self::Clusters => (polar(0.55, TAU * turn), 0.17),
                Self::Moons => {
                    let ([x, y], side) = (polar(0.55, PI * along), 1.0 - 4.0 * turn);
                    ([side * (x - 0.275), side * (y - 0.12)], 0.1)
                }
            };
            let at = [x + scatter * dx, y + scatter * dy].map(|it| it.clamp(-0.98, 0.98));
            Point { at, class: class as u32 }
        };
        draws.as_chunks().0.iter().enumerate().map(point).collect()
    }
}

/// A network's outputs on a grid whose outer nodes lie on the square's edges, row by row from the top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DecisionMap {
    side: usize,
    noise: f64,
    /// Every class's logit at each node.
    logits: Vec<f32>,
    /// At each node, the exact flip probability less the runner-up's own chance of overtaking. A
    /// band may be far thinner than the grid, so that part is worked out afresh at every place.
    remainders: Vec<f32>,
}

impl DecisionMap {
    /// `logits` has a row for each of `side` × `side` nodes.
    pub fn new(logits: &Logits, side: usize, noise: f64) -> Self {
        let remainder = |row: &[f64]| {
            let exact = Row::of(row, noise);
            (exact.flip_probability - overtaking(exact.margin / noise)) as f32
        };
        let rows = Numbers::from(logits).rows(0..side * side);
        let remainders = rows.chunks(logits.shape()[1]).map(remainder).collect();
        Self { side, noise, logits: logits.values().into(), remainders }
    }

    /// The predicted class and the flip probability, at shares of the way right and down.
    pub fn at(&self, shares: [f32; 2]) -> (usize, f32) {
        let classes = self.logits.len() / self.remainders.len();
        let mut row = [0.0; MAX_CLASSES];
        for (class, logit) in row[..classes].iter_mut().enumerate() {
            *logit =
                interpolate(self.side, shares, |node| self.logits[node * classes + class]).into();
        }
        let (class, margin) = margin(&row[..classes]);
        let remainder = interpolate(self.side, shares, |node| self.remainders[node]);
        (class, (overtaking(margin / self.noise) as f32 + remainder).max(0.0))
    }
}

/// Blends the four nodes of a `side` × `side` grid that surround a place, given as shares of the
/// way along a row and from the first row to the last.
#[inline(always)]
pub fn interpolate(side: usize, shares: [f32; 2], value: impl Fn(usize) -> f32) -> f32 {
    let (x, y) = (shares[0] * (side - 1) as f32, shares[1] * (side - 1) as f32);
    let (column, row) = ((x as usize).min(side - 2), (y as usize).min(side - 2));
    let (along, down, node) = (x - column as f32, y - row as f32, row * side + column);
    let line = |node: usize| value(node) * (1.0 - along) + value(node + 1) * along;
    line(node) * (1.0 - down) + line(node + side) * down
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_band_that_is_thinner_than_the_grid_keeps_its_shape() {
        // The lead of class 0 falls from 5 at the left edge to −5 at the right.
        let logits = Logits::new([5.0, 0.0, -5.0, 0.0].repeat(2), 2).unwrap();
        let decision_map = DecisionMap::new(&logits, 2, 0.1);
        for (right, class, probability) in [(0.0, 0, 0.0), (0.49, 0, 0.239_75), (0.51, 1, 0.239_75)]
        {
            assert_eq!(decision_map.at([right, 0.3]).0, class);
            assert_abs_diff_eq!(decision_map.at([right, 0.3]).1, probability, epsilon = 1e-4);
        }
        let ties = DecisionMap::new(&Logits::new(vec![0.0; 16], 4).unwrap(), 2, 0.1);
        assert_abs_diff_eq!(ties.at([0.5; 2]).1, 0.75, epsilon = 1e-6);
    }
}
