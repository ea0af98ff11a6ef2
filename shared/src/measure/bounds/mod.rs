//! The papers' bounds, each beside the gap that it is meant to bound. Unnamed constants are 1.

mod formulas;
mod inputs;
mod margin;
mod spectral;

pub use inputs::Inputs;
pub use margin::Certificate;
use serde::Serialize;

use super::landscape::Landscape;
use super::objective::Objective;
use super::vector::{add_scaled, l2_norm, weight_noise};
use crate::Result;
use crate::dynamics::theorem_1;
use crate::metrics::{argmax, cross_entropy, map_rows, score};
use crate::network::Model;
use crate::require;

/// A bound on test risk − training risk.
#[derive(Clone, Debug, Serialize)]
pub struct Bound {
    /// `equation_4`, `theorem_7`, `theorem_9` or `supplement_theorem_1`.
    pub name: &'static str,
    /// What is averaged: `error`, `capped_loss` or `perturbed_error`.
    pub risk: &'static str,
    /// That risk on the training split.
    pub train: f64,
    /// And on the test split.
    pub test: f64,
    /// Their difference.
    pub gap: f64,
    /// The bound on it.
    pub value: f64,
    /// Whether it allows the test risk to be as large as a risk can be.
    pub vacuous: bool,
}

impl Bound {
    fn new(name: &'static str, (risk, [train, test], worst): Risk, value: f64) -> Self {
        Self { name, risk, train, test, gap: test - train, value, vacuous: train + value >= worst }
    }
}

/// Its name, its value on both splits, and the most that it can be.
type Risk = (&'static str, [f64; 2], f64);

/// Every bound for one model.
#[derive(Clone, Debug, Serialize)]
pub struct Bounds {
    /// Those on a gap. The stability bounds need β and a loss cap, Theorem 9 a prior, and Eq. 4 a
    /// network whose layers all have a known norm.
    pub bounds: Vec<Bound>,
    /// The divergence of the posterior from the prior, in nats.
    pub kl: Option<f64>,
    /// Theorem 5, which bounds flips and not a gap.
    pub theorem_5: Certificate,
}

/// `splits` are one model's training and test landscapes, and `prior` its initial weights. Beyond
/// making those, this costs `inputs.samples` evaluations of each.
pub async fn bounds(
    splits: [&Landscape<'_>; 2],
    prior: Option<&Model>,
    inputs: &Inputs,
) -> Result<Bounds> {
    inputs.check()?;
    let [train, test] = splits;
    let (weights, count) =
        (train.weights(), inputs.trained_on.unwrap_or(train.scores().examples) as f64);
    require!(count >= 2.0, "the bounds need two training examples or more");
    let architecture = train.model.architecture;
    if let Some(other) = prior.map(Model::architecture).filter(|&other| other != architecture) {
        return Err(crate::Error::Invalid(format!(
            "the prior is a {other} with {} classes, but the model a {architecture} with {}",
            other.classes, architecture.classes
        )));
    }

    let error: Risk = ("error", splits.map(|it| 1.0 - it.scores().accuracy), 1.0);
    let stable = inputs.beta.zip(inputs.loss_cap).map(|(beta, cap)| -> Result<_> {
        let capped: Risk =
            ("capped_loss", [capped_loss(train, cap)?, capped_loss(test, cap)?], cap);
        Ok((
            Bound::new(
                "theorem_7",
                capped,
                formulas::uniform_stability(count, beta, cap, inputs.delta),
            ),
            Bound::new("supplement_theorem_1", capped, theorem_1(count, beta, cap, inputs.delta)),
        ))
    });
    let (uniform, statistical) = stable.transpose()?.unzip();
    let [(train_error, unchanged), (test_error, _)] =
        [perturbed(train, inputs).await?, perturbed(test, inputs).await?];
    let perturbed: Risk = ("perturbed_error", [train_error, test_error], 1.0);
    let kl = prior
        .map(|it| (l2_norm(&add_scaled(weights, -1.0, &it.weights)) / inputs.radius).powi(2) / 2.0);

    let product = spectral::norm_product(train.model).await?;
    let mut bounds =
        Vec::from_iter(product.map(|it| Bound::new("equation_4", error, it / count.sqrt())));
    bounds.extend(uniform);
    bounds.extend(kl.map(|kl| {
        Bound::new("theorem_9", perturbed, formulas::pac_bayes(count, kl, inputs.delta))
    }));
    bounds.extend(statistical);
    let distance = inputs.radius * (weights.len() as f64).sqrt();
    Ok(Bounds {
        bounds,
        kl,
        theorem_5: Certificate::of(train, distance, unchanged, inputs.seed).await?,
    })
}

fn capped_loss(landscape: &Landscape<'_>, cap: f64) -> Result<f64> {
    let capped = |row: &[f64], label: usize| cross_entropy(row, label, 1.0).0.min(cap);
    let losses = map_rows(&landscape.logits().into(), landscape.images.labels(), capped)?;
    Ok(losses.iter().sum::<f64>() / losses.len() as f64)
}

/// Over draws from the posterior: the error rate, and the share of predictions that stay as they are.
async fn perturbed(landscape: &Landscape<'_>, inputs: &Inputs) -> Result<(f64, f64)> {
    let (weights, [rows, classes]) = (landscape.weights(), landscape.logits().shape());
    let (mut error, mut unchanged) = (0.0, 0);
    for number in 0..inputs.samples {
        let noise = weight_noise(inputs.seed, number, weights.len());
        let logits = landscape.logits_at(&add_scaled(weights, inputs.radius, &noise)).await?;
        error += 1.0 - score(&logits, landscape.images.labels())?.accuracy;
        let [before, after] =
            [landscape.logits(), &logits].map(|it| it.values().chunks(classes).map(argmax));
        unchanged += before.zip(after).filter(|(before, after)| before == after).count();
    }
    Ok((error / inputs.samples as f64, unchanged as f64 / (rows * inputs.samples) as f64))
}
