//! The Hessian in more detail: its top eigenvalues, the density of all (stochastic Lanczos quadrature,
//! as in Ghorbani et al. 2019), and each layer's share of its trace.

use super::hessian::{probe, start};
use crate::Result;
use crate::measure::definition::Measure;
use crate::measure::eigenvalues::top_eigenvalues;
use crate::measure::lanczos::{Extremes, lanczos};
use crate::measure::objective::{Objective, PRODUCT_COST};
use crate::measure::outcome::{Density, LayerTrace, Outcome, Spectrum};
use crate::measure::settings::Settings;
use crate::measure::vector::dot;
use crate::statistics::Sample;

const EIGENVALUES: usize = 10;
/// The starts from which the density is averaged. Over many weights, one is already close.
const STARTS: usize = 2;

pub(super) const SPECTRUM: Measure = Measure {
    name: "spectrum",
    settings: &["samples", "iterations", "seed"],
    is_drawn: true,
    how: |_| "by Lanczos's and Hutchinson's methods".into(),
    cost: |settings| {
        (most_products(settings) + STARTS * settings.iterations + settings.samples) * PRODUCT_COST
    },
    take: |objective, settings| Box::pin(spectrum(objective, settings)),
};

/// For the top eigenvalues.
fn most_products(settings: &Settings) -> usize {
    (4 * settings.iterations).max(EIGENVALUES)
}

async fn spectrum(objective: &dyn Objective, settings: &Settings) -> Result<Outcome> {
    let product =
        async |vector: &[f32]| objective.hessian_product_at(objective.weights(), vector).await;
    let draw = |number: usize| start(objective, settings.seed, number);
    let top = top_eigenvalues(EIGENVALUES, draw, &product, most_products(settings)).await?;

    let mut nodes = Vec::new();
    for number in 0..STARTS {
        let is_done = |extremes: &Extremes| extremes.iterations == settings.iterations;
        nodes.extend(lanczos(draw(number), &product, is_done).await?.quadrature);
    }
    nodes.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let (eigenvalues, weights) =
        nodes.iter().map(|[node, weight]| (node, weight / STARTS as f64)).unzip();

    let (layers, trace) = traces(objective, settings).await?;
    Ok(Outcome::Spectrum(Spectrum {
        eigenvalues: top.values.iter().map(|it| it.value).collect(),
        residuals: top.values.iter().map(|it| it.residual).collect(),
        iterations: top.iterations,
        converged: top.converged,
        density: Density { eigenvalues, weights },
        layers,
        trace: trace.mean,
        trace_error: trace.standard_error(),
    }))
}

/// Each layer's, and the whole one. They share their probes, so the layers' add up to it.
async fn traces(
    objective: &dyn Objective,
    settings: &Settings,
) -> Result<(Vec<LayerTrace>, Sample)> {
    let layers = objective.layout().chunk_by(|a, b| a.layer() == b.layer());
    let layers = Vec::from_iter(
        layers.map(|it| (it[0].layer(), it[0].range.start..it[it.len() - 1].range.end)),
    );
    let (mut parts, mut totals) = (vec![Vec::new(); layers.len()], Vec::new());
    for number in 0..settings.samples {
        let [signs, product] = probe(objective, settings.seed, number).await?;
        for ((_, places), samples) in layers.iter().zip(&mut parts) {
            samples.push(dot(&signs[places.clone()], &product[places.clone()]));
        }
        totals.push(dot(&signs, &product));
    }
    let summed = |samples: &[f64]| Sample::of(samples).expect("there is at least one sample");
    let traces = layers.into_iter().zip(parts).map(|((name, places), samples)| {
        let (name, parameters, sample) = (name.into(), places.len(), summed(&samples));
        LayerTrace { name, parameters, trace: sample.mean, trace_error: sample.standard_error() }
    });
    Ok((traces.collect(), summed(&totals)))
}
