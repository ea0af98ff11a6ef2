//! The FSFP paper's Algorithm 1 on one batch.
//!
//! This is the definition. Training uses the tensor twin in `method/fsfp.rs`, tested against it.

use std::cmp::Reverse;
use std::ops::Range;

use crate::metrics::{argmax, softmax};
use crate::numbers::Numbers;
use crate::random::Stream;

/// Noise is drawn in pieces of about this many values, which stay in the fastest cache.
const PIECE: usize = 2048;

/// The σ of every trial: trials × rows × classes values.
#[derive(Clone, Copy)]
pub enum Noise<'a> {
    /// The stream's normal draws, times ε.
    Drawn {
        /// Where the draws come from.
        stream: Stream,
        /// ε.
        scale: f64,
        /// T.
        trials: usize,
    },
    /// Values from a file.
    Given(&'a Numbers<'a>),
}

impl Noise<'_> {
    fn trials(&self, rows: usize) -> usize {
        match self {
            Self::Drawn { trials, .. } => *trials,
            Self::Given(noise) => noise.row_count() / rows,
        }
    }

    /// These rows, counted through all the trials.
    pub fn rows(&self, rows: Range<usize>, classes: usize) -> Vec<f64> {
        match self {
            Self::Drawn { stream, scale, .. } => {
                let draws = stream.normals_at(rows.start * classes..rows.end * classes);
                draws.iter().map(|&draw| f64::from(draw) * scale).collect()
            }
            Self::Given(noise) => noise.rows(rows),
        }
    }
}

/// One batch's probe, with its working. Every tie goes to the lowest index.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    /// For each trial, how many rows changed their top class.
    pub flips: Vec<usize>,
    /// The trial with the fewest flips, t*.
    pub selected_trial: usize,
    /// For each class, S_j: the mean product of that trial's noise and the predicted probability.
    pub signed: Vec<f64>,
    /// The class where that is largest in size, j*.
    pub worst_class: usize,
    /// For each class, S_j's standard deviation over unselected trials, divided by ε.
    pub spreads: Vec<f64>,
}

/// Is given a row's number, its logits and its noise.
type Visit<'a> = &'a mut dyn FnMut(usize, &[f64], &[f64]);

impl Probe {
    /// `logits` are rows of `classes` values.
    pub fn of(logits: &[f64], classes: usize, noise: Noise<'_>) -> Self {
        let rows = logits.len() / classes;
        let tops: Vec<usize> = logits.chunks_exact(classes).map(argmax).collect();
        let for_each_row = |trial: usize, visit: Visit<'_>| {
            let piece = PIECE.div_ceil(classes);
            for start in (0..rows).step_by(piece) {
                let first = trial * rows + start;
                let sigma = noise.rows(first..first + piece.min(rows - start), classes);
                for (row, sigma) in (start..).zip(sigma.chunks_exact(classes)) {
                    visit(row, &logits[row * classes..][..classes], sigma);
                }
            }
        };

        let mut flips = vec![0; noise.trials(rows)];
        for (trial, count) in flips.iter_mut().enumerate() {
            for_each_row(trial, &mut |row, logits, sigma| {
                *count += usize::from(is_flipped(logits, sigma, tops[row]));
            });
        }
        let selected_trial = argmax(flips.iter().map(Reverse));

        let (mut signed, mut squares) = (vec![0.0; classes], vec![0.0; classes]);
        for_each_row(selected_trial, &mut |_, logits, sigma| {
            for (class, probability) in softmax(logits, 1.0).into_iter().enumerate() {
                signed[class] += sigma[class] * probability;
                squares[class] += probability * probability;
            }
        });
        signed.iter_mut().for_each(|sum| *sum /= rows as f64);
        Self {
            flips,
            selected_trial,
            worst_class: argmax(signed.iter().map(|it| it.abs())),
            signed,
            spreads: squares.iter().map(|sum| sum.sqrt() / rows as f64).collect(),
        }
    }

    /// R_flat: the size of S_j at j* (Eq. 9).
    pub fn r_flat(&self) -> f64 {
        self.signed[self.worst_class].abs()
    }

    /// ∂R_flat/∂logits, row after row, with the noise held constant.
    pub fn gradient(&self, logits: &[f64], noise: Noise<'_>) -> Vec<f64> {
        let (classes, worst) = (self.signed.len(), self.worst_class);
        let rows = logits.len() / classes;
        let sigma =
            noise.rows(self.selected_trial * rows..(self.selected_trial + 1) * rows, classes);
        // The paper's Eq. 12 leaves out this sign, which the absolute value brings in.
        let sign = f64::from(self.signed[worst] > 0.0) - f64::from(self.signed[worst] < 0.0);
        let mut gradient = Vec::new();
        for (logits, sigma) in logits.chunks(classes).zip(sigma.chunks(classes)) {
            let p = softmax(logits, 1.0);
            let factor = sign * sigma[worst] * p[worst] / rows as f64;
            gradient.extend((0..classes).map(|j| factor * (f64::from(j == worst) - p[j])));
        }
        gradient
    }
}

/// Whether argmax(logits + sigma) is no longer `top`. Counting, unlike an argmax, vectorises.
pub fn is_flipped(logits: &[f64], sigma: &[f64], top: usize) -> bool {
    let bar = logits[top] + sigma[top];
    let perturbed =
        |part: Range<usize>| logits[part.clone()].iter().zip(&sigma[part]).map(|(z, s)| z + s);
    let earlier = perturbed(0..top).filter(|&it| it >= bar).count();
    earlier + perturbed(top..logits.len()).filter(|&it| it > bar).count() > 0
}
