//! The Hessian of the loss: the ends of its spectrum (Lanczos) and its trace (Hutchinson).

use crate::Result;
use crate::measure::definition::Measure;
use crate::measure::lanczos::{Extremes, RitzValue, lanczos};
use crate::measure::objective::{Objective, PRODUCT_COST};
use crate::measure::outcome::{Curvature, Outcome};
use crate::measure::settings::Settings;
use crate::measure::vector::dot;
use crate::random::{Purpose, Stream};
use crate::statistics::Sample;

pub(super) const HESSIAN: Measure = Measure {
    name: "hessian",
    settings: &["samples", "iterations", "seed"],
    is_drawn: false,
    how: |_| "by Lanczos's and Hutchinson's methods".into(),
    cost: |settings| (settings.iterations + settings.samples) * PRODUCT_COST,
    take: |objective, settings| Box::pin(curvature(objective, settings)),
};

/// Each end is known to 1% of itself, or to 0.01% of the spectrum's width.
fn has_converged(extremes: &Extremes) -> bool {
    let width = extremes.top.value - extremes.least.value;
    let is_known = |end: RitzValue| end.residual <= (0.01 * end.value.abs()).max(1e-4 * width);
    is_known(extremes.top) && is_known(extremes.least)
}

/// Where Lanczos's method starts, for each `number`.
pub(super) fn start(objective: &dyn Objective, seed: u64, number: usize) -> Vec<f32> {
    Stream::new(seed, Purpose::LanczosStart, number as u64).normals(objective.weights().len())
}

/// Hutchinson's probe of that `number`: a vector of random signs, and its product with the Hessian.
pub(super) async fn probe(
    objective: &dyn Objective,
    seed: u64,
    number: usize,
) -> Result<[Vec<f32>; 2]> {
    let draws =
        Stream::new(seed, Purpose::TraceProbe, number as u64).normals(objective.weights().len());
    let signs: Vec<f32> = draws.into_iter().map(f32::signum).collect();
    let product = objective.hessian_product_at(objective.weights(), &signs).await?;
    Ok([signs, product])
}

async fn curvature(objective: &dyn Objective, settings: &Settings) -> Result<Outcome> {
    let extremes = lanczos(
        start(objective, settings.seed, 0),
        async |vector: &[f32]| objective.hessian_product_at(objective.weights(), vector).await,
        |extremes| has_converged(extremes) || extremes.iterations == settings.iterations,
    )
    .await?;
    let mut trace_samples = Vec::with_capacity(settings.samples);
    for number in 0..settings.samples {
        let [signs, product] = probe(objective, settings.seed, number).await?;
        trace_samples.push(dot(&signs, &product));
    }
    let trace = Sample::of(&trace_samples).expect("there is at least one sample");
    Ok(Outcome::Curvature(Curvature {
        top_eigenvalue: extremes.top.value,
        top_residual: extremes.top.residual,
        least_eigenvalue: extremes.least.value,
        least_residual: extremes.least.residual,
        iterations: extremes.iterations,
        converged: has_converged(&extremes),
        trace: trace.mean,
        trace_error: trace.standard_error(),
        trace_samples,
    }))
}
