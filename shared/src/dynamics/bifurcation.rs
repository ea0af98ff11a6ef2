//! The toy map's attractors over a range of learning rates.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::map::{Map, has_escaped};
use crate::{Result, require};

/// Starts that are followed side by side, so that the processor has independent work.
const LANES: usize = 20;
/// So many stretches can be multiplied, to share one logarithm, without leaving f64's range.
const FACTORS: usize = 16;
/// The last points of each orbit are the ones that are drawn.
const DRAWN: usize = 128;
const MAX_WORK: u64 = 20_000_000_000;
const MAX_CELLS: u64 = 4_000_000;

/// What a diagram covers, and how finely.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// See [`Map::s`].
    pub s: f64,
    /// The first learning rate and the last.
    pub lr: [f64; 2],
    /// The least w that is drawn, and the greatest.
    pub w: [f64; 2],
    /// How many learning rates there are.
    pub rates: usize,
    /// How many cells the range of w is cut into.
    pub rows: usize,
    /// The orbits at each rate. They start evenly spread over (0, 1), whatever is drawn.
    pub starts: usize,
    /// The steps of each orbit. The first half is burn-in.
    pub steps: usize,
}

/// The orbits at one learning rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// That rate.
    pub lr: f64,
    /// How many of them escape. Nothing else counts those.
    pub diverged: usize,
    /// The least Lyapunov exponent among them, and the greatest.
    pub lyapunov: Option<[f64; 2]>,
    /// One visited point from each cell that has any, in rising order.
    pub points: Vec<f64>,
    /// How many visits each of those cells has.
    pub visits: Vec<u32>,
}

/// A bifurcation diagram.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagram {
    /// What it covers.
    pub window: Window,
    /// In rising order of their rates.
    pub columns: Vec<Column>,
}

impl Window {
    /// From a rate of 0 to just past the first at which nearly all orbits escape.
    pub fn whole(s: f64) -> Self {
        let mut window = Self {
            s,
            lr: [0.0, 1e6],
            w: [0.0, 1.0],
            rates: 1000,
            rows: 600,
            starts: 100,
            steps: 2000,
        };
        // An even number of starts leaves out w = ½, which is fixed at any rate.
        let trial = Self { rows: 1, starts: LANES, steps: 200, ..window };
        // The loss bends most at w = 0, so no smaller rate is unstable.
        let safe = Map { s, lr: 0.0 }.loss(0.0)[2].abs().recip();
        let mut rates = std::iter::successors(Some(safe), |it| Some(it * 1.05)).take(1000);
        let escaping = rates.find(|&lr| 10 * trial.at(lr).diverged >= 9 * LANES);
        window.lr[1] = escaping.map_or(1.0, |it| 1.05 * it).min(1e6);
        window
    }

    /// Refuses a setting that makes no sense, by name.
    pub fn check(&self) -> Result<()> {
        let Self { s, lr, w, rates, rows, starts, steps } = *self;
        lr.into_iter().try_for_each(|lr| Map { s, lr }.check())?;
        for (name, [low, high]) in [("lr", lr), ("w", w)] {
            require!(
                low < high && (high - low).is_finite(),
                "the range of {name} must rise between finite ends, not go from {low:?} to {high:?}"
            );
        }
        for (name, value, least, most) in [
            ("rates", rates, 2, 10_000),
            ("rows", rows, 1, 4000),
            ("starts", starts, 1, 10_000),
            ("steps", steps, 2, 1_000_000),
        ] {
            require!(
                (least..=most).contains(&value),
                "{name} must be from {least} to {most}, not {value}"
            );
        }
        let [rates, rows, starts, steps] = [rates, rows, starts, steps].map(|it| it as u64);
        let work = rates * starts.next_multiple_of(LANES as u64) * steps;
        require!(
            work <= MAX_WORK,
            "rates × starts × steps is {work}, with starts rounded up to a multiple of {LANES}; the limit is {MAX_WORK}"
        );
        require!(
            rates * rows <= MAX_CELLS,
            "rates × rows is {}; the limit is {MAX_CELLS}",
            rates * rows
        );
        Ok(())
    }

    /// The learning rate of column `index`.
    pub(crate) fn rate(&self, index: usize) -> f64 {
        self.lr[0] + (self.lr[1] - self.lr[0]) * (index as f64 / (self.rates - 1) as f64)
    }

    /// The cell that holds `w`, counted from the least, if it is drawn.
    pub fn row(&self, w: f64) -> Option<usize> {
        let share = (w - self.w[0]) / (self.w[1] - self.w[0]);
        (0.0..=1.0)
            .contains(&share)
            .then(|| ((share * self.rows as f64) as usize).min(self.rows - 1))
    }

    /// Column `index` of a window that has passed its [check](Self::check).
    pub fn column(&self, index: usize) -> Column {
        self.at(self.rate(index))
    }

    fn at(&self, lr: f64) -> Column {
        let (mut cells, mut exponents) = (vec![(0.0, 0); self.rows], Vec::new());
        for first in (0..self.starts).step_by(LANES) {
            let start = |lane: usize| ((first + lane) as f64 + 0.5) / self.starts as f64;
            let bundle =
                Bundle::follow(Map { s: self.s, lr }, std::array::from_fn(start), self.steps);
            for lane in
                (0..LANES.min(self.starts - first)).filter(|&it| !has_escaped(bundle.ends[it]))
            {
                exponents.push(bundle.exponents[lane]);
                for w in bundle.tail.iter().map(|points| points[lane]) {
                    if let Some(row) = self.row(w) {
                        cells[row] = (w, cells[row].1 + 1);
                    }
                }
            }
        }
        let [least, most] = [f64::min, f64::max].map(|end| exponents.iter().copied().reduce(end));
        let (points, visits) = cells.into_iter().filter(|it| it.1 > 0).unzip();
        let diverged = self.starts - exponents.len();
        Column { lr, diverged, lyapunov: least.zip(most).map(Into::into), points, visits }
    }
}

/// Several orbits, followed in step.
struct Bundle {
    ends: [f64; LANES],
    exponents: [f64; LANES],
    tail: Vec<[f64; LANES]>,
}

impl Bundle {
    fn follow(map: Map, mut points: [f64; LANES], steps: usize) -> Self {
        let counted = steps - steps / 2;
        let (mut logs, mut tail) = ([0.0; LANES], Vec::with_capacity(DRAWN));
        flatlab_kernels::simd::vectorised(
            #[inline(always)]
            || {
                for _ in counted..steps {
                    for w in &mut points {
                        *w = map.step(*w);
                    }
                }
                let mut products = [1.0; LANES];
                for left in (0..counted).rev() {
                    for (w, product) in points.iter_mut().zip(&mut products) {
                        *product *= map.stretch(*w);
                        *w = map.step(*w);
                    }
                    if left < DRAWN {
                        tail.push(points);
                    }
                    if left % FACTORS == 0 {
                        for (log, product) in logs.iter_mut().zip(&mut products) {
                            *log += libm::log(std::mem::replace(product, 1.0));
                        }
                    }
                }
            },
        );
        Self { ends: points, exponents: logs.map(|it| it / counted as f64), tail }
    }
}

impl Diagram {
    /// Works out every column, on all threads.
    pub fn of(window: Window) -> Result<Self> {
        window.check()?;
        let columns = (0..window.rates).into_par_iter().map(|it| window.column(it)).collect();
        Ok(Self { window, columns })
    }

    pub(super) fn check(&self) -> Result<()> {
        self.window.check()?;
        require!(
            self.columns.len() == self.window.rates
                && self.columns.iter().all(|it| it.points.len() == it.visits.len()),
            "a bifurcation diagram's columns do not match its window"
        );
        Ok(())
    }
}

impl Column {
    /// Each visited cell's row, and how dark to draw it: above 0, and 1 for the most visited.
    pub fn shades(&self, window: &Window) -> impl Iterator<Item = (usize, f64)> {
        let most = f64::from(self.visits.iter().copied().max().unwrap_or(0).max(1));
        let shade = move |visits: u32| 0.2 + 0.8 * (f64::from(visits) / most).sqrt();
        let cells = self.points.iter().zip(&self.visits);
        cells.filter_map(move |(&w, &visits)| Some((window.row(w)?, shade(visits))))
    }
}
