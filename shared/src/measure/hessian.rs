//! The Hessian of the loss: the ends of its spectrum (Lanczos) and its trace (Hutchinson).

use super::lanczos::{End, Ends, ends};
use super::landscape::PRODUCT_COST;
use super::vector::dot;
use super::{Curvature, Landscape, Measure, Outcome, Settings};
use crate::Result;
use crate::random::{Purpose, Stream};
use crate::statistics::Sample;

pub(super) const HESSIAN: Measure = Measure {
    name: "hessian",
    settings: &["samples", "iterations", "seed"],
    cost: |settings| (settings.iterations + settings.samples) * PRODUCT_COST,
    take: |landscape, settings| Box::pin(curvature(landscape, settings)),
};

/// Each end is known to 1% of itself, or to 0.01% of the spectrum's width.
fn has_converged(ends: &Ends) -> bool {
    let width = ends.top.value - ends.least.value;
    let is_known = |end: End| end.residual <= (0.01 * end.value.abs()).max(1e-4 * width);
    is_known(ends.top) && is_known(ends.least)
}

async fn curvature(landscape: &Landscape<'_>, settings: &Settings) -> Result<Outcome> {
    let draw = |purpose: Purpose, number: usize| {
        Stream::new(settings.seed, purpose, number as u64).normals(landscape.weights().len())
    };
    let ends = ends(
        draw(Purpose::LanczosStart, 0),
        async |vector: &[f32]| landscape.hessian_times(vector).await,
        |ends| has_converged(ends) || ends.iterations == settings.iterations,
    )
    .await?;
    let mut trace_samples = Vec::with_capacity(settings.samples);
    for number in 0..settings.samples {
        let signs: Vec<f32> =
            draw(Purpose::TraceProbe, number).iter().map(|it| it.signum()).collect();
        trace_samples.push(dot(&signs, &landscape.hessian_times(&signs).await?));
    }
    let trace = Sample::of(&trace_samples).expect("there is at least one sample");
    Ok(Outcome::Curvature(Curvature {
        top_eigenvalue: ends.top.value,
        top_residual: ends.top.residual,
        least_eigenvalue: ends.least.value,
        least_residual: ends.least.residual,
        iterations: ends.iterations,
        converged: has_converged(&ends),
        trace: trace.mean,
        trace_error: trace.standard_error(),
        trace_samples,
    }))
}
