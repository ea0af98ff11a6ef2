//! A small model with one output, and the examples that it is to fit.

use nalgebra::DVector;

use crate::Result;
use crate::random::{Purpose, Stream};
use crate::require;

const MAX_EXAMPLES: usize = 500;
const MAX_PARAMETERS: usize = 20_000;

/// Inputs, each with a target.
#[derive(Clone, Debug, PartialEq)]
pub struct Examples {
    inputs: Vec<Vec<f64>>,
    targets: Vec<f64>,
}

fn normals(seed: u64, part: u64, count: usize) -> Vec<f64> {
    Stream::new(seed, Purpose::Regression, part).normals(count).into_iter().map(f64::from).collect()
}

impl Examples {
    /// Standard normal inputs, whose targets are the sine of their scaled sum.
    pub fn drawn(count: usize, inputs: usize, seed: u64) -> Result<Self> {
        Self::check_size(count, inputs)?;
        let rows = normals(seed, 0, count * inputs);
        let target =
            |row: &[f64]| libm::sin(2.0 * row.iter().sum::<f64>() / (inputs as f64).sqrt());
        let targets = rows.chunks(inputs).map(target).collect();
        Ok(Self { inputs: rows.chunks(inputs).map(Vec::from).collect(), targets })
    }

    /// From `columns` of one length, of which the last holds the targets.
    pub fn of_columns(columns: &[&[f64]]) -> Result<Self> {
        require!(columns.len() >= 2, "it needs a column for each input, and then one of targets");
        let (inputs, targets) = (&columns[..columns.len() - 1], columns[columns.len() - 1]);
        Self::check_size(targets.len(), inputs.len())?;
        require!(inputs.iter().all(|it| it.len() == targets.len()), "its columns differ in length");
        require!(
            columns.iter().copied().flatten().all(|it| it.abs() <= 1e30),
            "a value is past the limit of 1e30"
        );
        let row = |place: usize| inputs.iter().map(|column| column[place]).collect();
        Ok(Self { inputs: (0..targets.len()).map(row).collect(), targets: targets.into() })
    }

    fn check_size(count: usize, inputs: usize) -> Result<()> {
        require!(
            (1..=MAX_EXAMPLES).contains(&count),
            "examples must be from 1 to {MAX_EXAMPLES}, not {count}"
        );
        require!((1..=1000).contains(&inputs), "inputs must be from 1 to 1000, not {inputs}");
        Ok(())
    }
}

/// A model f at its initial weights, under the loss ½ Σ (f − y)².
///
/// With d inputs and a width of m, f(x) = Σⱼ aⱼ tanh(wⱼ·x/√d + bⱼ)/√m. With a width of 0, it is
/// w·x + b, which is its own linearisation. Every weight starts standard normal.
#[derive(Clone, Debug)]
pub struct Regression {
    examples: Examples,
    pub(super) width: usize,
    /// Unit by unit: w, b, and then a.
    pub(super) initial: DVector<f64>,
}

impl Regression {
    /// Draws the initial weights.
    pub fn new(examples: Examples, width: usize, seed: u64) -> Result<Self> {
        let inputs = examples.inputs[0].len();
        let count = if width == 0 { inputs + 1 } else { width.saturating_mul(inputs + 2) };
        require!(
            count <= MAX_PARAMETERS,
            "a width of {width} on {inputs} inputs is past the limit of {MAX_PARAMETERS} parameters"
        );
        Ok(Self { examples, width, initial: normals(seed, 1, count).into() })
    }

    pub(super) fn examples(&self) -> usize {
        self.examples.targets.len()
    }

    /// y − f(x) for one example. Its `gradient` ∂f/∂weights is written too.
    pub(super) fn residual(&self, weights: &[f64], example: usize, gradient: &mut [f64]) -> f64 {
        let (x, target) = (&self.examples.inputs[example], self.examples.targets[example]);
        let inputs = x.len();
        let dot = |w: &[f64]| w.iter().zip(x).map(|(w, x)| w * x).sum::<f64>();
        if self.width == 0 {
            gradient[..inputs].copy_from_slice(x);
            gradient[inputs] = 1.0;
            return target - dot(weights) - weights[inputs];
        }
        let [inner, outer] = [inputs, self.width].map(|it| (it as f64).sqrt().recip());
        let mut output = 0.0;
        for (unit, grad_unit) in weights.chunks(inputs + 2).zip(gradient.chunks_mut(inputs + 2)) {
            let (activation, a) = (libm::tanh(inner * dot(unit) + unit[inputs]), unit[inputs + 1]);
            let grad_bias = outer * a * (1.0 - activation * activation);
            grad_unit.iter_mut().zip(x).for_each(|(it, x)| *it = grad_bias * inner * x);
            (grad_unit[inputs], grad_unit[inputs + 1]) = (grad_bias, outer * activation);
            output += outer * a * activation;
        }
        target - output
    }

    /// The loss, and minus its gradient.
    pub(super) fn descent(&self, weights: &DVector<f64>) -> (f64, DVector<f64>) {
        let (mut loss, mut sum) = (0.0, DVector::zeros(weights.len()));
        let mut gradient = sum.clone();
        for example in 0..self.examples() {
            let residual = self.residual(weights.as_slice(), example, gradient.as_mut_slice());
            loss += residual * residual / 2.0;
            sum.axpy(residual, &gradient, 1.0);
        }
        (loss, sum)
    }
}
