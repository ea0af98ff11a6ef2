//! What a model's linearisation predicts of gradient descent, beside what gradient descent does.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::regression::Regression;
use crate::{Result, require};

/// An eigenvalue this small beside the largest is rounding.
const NULL: f64 = 1e-12;
/// Likewise a gradient beside the first. Until then, its shrinking shows the rate.
const CONVERGED: f64 = 1e-9;
/// A gradient that has grown so many times over will not come back.
const EXPLODED: f64 = 1e30;
const HALVINGS: usize = 14;
/// How many losses are kept.
const SHOWN: usize = 250;
const MAX_STEPS: usize = 1_000_000;
const MAX_WORK: u64 = 1_000_000_000;

/// A linearised model beside gradient descent on the model itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    /// The hidden units; 0 for a linear model.
    pub width: usize,
    /// How many examples it fits.
    pub examples: usize,
    /// How many weights it has.
    pub parameters: usize,
    /// The learning rate η.
    pub lr: f64,
    /// The most steps of gradient descent.
    pub steps: usize,
    /// The eigenvalues θ of the kernel ΦΦᵀ, in falling order.
    pub spectrum: Vec<f64>,
    /// How many of them are not 0. Only those count.
    pub rank: usize,
    /// The steps at which the losses are given, from 0.
    pub at: Vec<usize>,
    /// By the linearisation.
    pub predicted: Course,
    /// By gradient descent.
    pub measured: Course,
    /// How far apart the two limits are, over the predicted one's distance from the start.
    pub limit_error: Option<f64>,
}

/// How gradient descent goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Course {
    /// Whether it does so at this learning rate.
    pub diverged: bool,
    /// The factor by which a step's length changes, in the end.
    pub rate: Option<f64>,
    /// The largest learning rate at which it converges.
    pub largest_step: Option<f64>,
    /// The weights that it ends at; none if it diverges.
    pub limit: Vec<f64>,
    /// At each of [`Linear::at`]; `None` once it overflows.
    pub losses: Vec<Option<f64>>,
}

/// Gradient descent, until it converges, explodes or runs out of steps.
struct Descent {
    weights: DVector<f64>,
    losses: Vec<f64>,
    /// The gradient's length at each step.
    lengths: Vec<f64>,
}

impl Descent {
    fn of(model: &Regression, lr: f64, steps: usize) -> Self {
        let mut descent =
            Self { weights: model.initial.clone(), losses: Vec::new(), lengths: Vec::new() };
        loop {
            let (loss, direction) = model.descent(&descent.weights);
            descent.losses.push(loss);
            descent.lengths.push(direction.norm());
            if descent.losses.len() > steps || !(CONVERGED..EXPLODED).contains(&descent.growth()) {
                return descent;
            }
            descent.weights.axpy(lr, &direction, 1.0);
        }
    }

    fn growth(&self) -> f64 {
        self.lengths[self.lengths.len() - 1] / self.lengths[0]
    }

    /// Over the last two steps, which evens out an orbit that swings from side to side.
    fn rate(&self) -> Option<f64> {
        match self.lengths[..] {
            [.., first, _, last] => Some((last / first).sqrt()),
            [first, last] => Some(last / first),
            _ => None,
        }
        .filter(|it| it.is_finite())
    }

    /// Whether it ends above the loss that it began with, or with steps that grow. A network's
    /// steps may grow for a while and shrink again; a linear model's never do.
    fn has_diverged(&self, model: &Regression) -> bool {
        let loss = self.losses[self.losses.len() - 1];
        let has_grown = self.growth() > 1.0;
        let grows = self.rate().map_or(has_grown, |it| it > 1.0 && (has_grown || model.width == 0));
        loss.is_nan() || loss > self.losses[0] || grows
    }
}

/// By bisection, from a `guess` that only says where to begin.
fn largest_step(model: &Regression, steps: usize, guess: f64) -> Option<f64> {
    let diverges = |lr: f64| Descent::of(model, lr, steps).has_diverged(model);
    let mut high = (0..10).map(|it| 1.5 * guess * f64::from(1 << it)).find(|&it| diverges(it))?;
    let mut low = 0.0;
    for _ in 0..HALVINGS {
        let middle = high.midpoint(low);
        *(if diverges(middle) { &mut high } else { &mut low }) = middle;
    }
    Some(low)
}

impl Linear {
    /// Linearises `model` at its initial weights, and trains it. `lr` is given the largest stable
    /// step that the linearisation predicts, and returns the learning rate.
    pub fn of(model: &Regression, lr: impl FnOnce(f64) -> f64, steps: usize) -> Result<Self> {
        let (examples, parameters) = (model.examples(), model.initial.len());
        require!(
            (2..=MAX_STEPS).contains(&steps),
            "steps must be from 2 to {MAX_STEPS}, not {steps}"
        );
        let work = examples as u64 * parameters as u64 * steps.max(examples) as u64;
        require!(
            work <= MAX_WORK,
            "examples × parameters × steps is {work}; the limit is {MAX_WORK}"
        );

        // Φᵀ: a column for each example.
        let mut gradients = DMatrix::zeros(parameters, examples);
        let columns = gradients.as_mut_slice().chunks_mut(parameters).enumerate();
        let residuals =
            columns.map(|(example, it)| model.residual(model.initial.as_slice(), example, it));
        let residuals = DVector::from_iterator(examples, residuals);
        let eigen = gradients.tr_mul(&gradients).symmetric_eigen();
        let top = eigen.eigenvalues.max();
        let thetas = eigen.eigenvalues.map(|it| if it > NULL * top { it } else { 0.0 });
        let modes = eigen.eigenvectors.tr_mul(&residuals);
        let inverted =
            modes.zip_map(&thetas, |mode, theta| if theta > 0.0 { mode / theta } else { 0.0 });
        let journey = &gradients * (&eigen.eigenvectors * inverted);

        let threshold = 2.0 / top;
        let lr = lr(threshold);
        require!(lr > 0.0 && lr.is_finite(), "lr must be a finite number above 0, not {lr:?}");
        let mut spectrum: Vec<f64> = thetas.iter().copied().collect();
        spectrum.sort_by(|a, b| b.total_cmp(a));
        let rank = spectrum.iter().filter(|&&it| it > 0.0).count();
        let rate = spectrum[..rank].iter().map(|it| (1.0 - lr * it).abs()).fold(0.0, f64::max);

        let descent = Descent::of(model, lr, steps);
        let taken = descent.losses.len();
        let at: Vec<usize> = (0..taken).step_by(taken.div_ceil(SHOWN)).collect();
        let loss_at = |step: usize| {
            let left = |mode: f64, theta: f64| mode * libm::pow(1.0 - lr * theta, step as f64);
            modes.zip_map(&thetas, left).norm_squared() / 2.0
        };
        let course = |diverged: bool,
                      rate,
                      largest_step,
                      limit: &DVector<f64>,
                      loss: &dyn Fn(usize) -> f64| Course {
            diverged,
            rate,
            largest_step,
            limit: if diverged { Vec::new() } else { limit.iter().copied().collect() },
            losses: at.iter().map(|&it| Some(loss(it)).filter(|it| it.is_finite())).collect(),
        };
        let limit = &model.initial + &journey;
        let rate = Some(rate).filter(|it| it.is_finite());
        let predicted = course(lr > threshold, rate, Some(threshold), &limit, &loss_at);
        let measured = course(
            descent.has_diverged(model),
            descent.rate(),
            largest_step(model, steps, threshold),
            &descent.weights,
            &|step| descent.losses[step],
        );
        let limit_error = Some((&descent.weights - limit).norm() / journey.norm())
            .filter(|it| it.is_finite() && !predicted.diverged && !measured.diverged);
        let width = model.width;
        Ok(Self {
            width,
            examples,
            parameters,
            lr,
            steps,
            spectrum,
            rank,
            at,
            predicted,
            measured,
            limit_error,
        })
    }

    /// Such as `a tanh network of width 128`.
    pub fn model(&self) -> String {
        match self.width {
            0 => "a linear model".into(),
            width => format!("a tanh network of width {width}"),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        require!(
            (1..=self.spectrum.len()).contains(&self.rank)
                && [&self.predicted, &self.measured]
                    .iter()
                    .all(|it| it.losses.len() == self.at.len()),
            "a linearised model's figures do not match each other in number"
        );
        Ok(())
    }
}
