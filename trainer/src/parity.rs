//! Holds a device against the CPU: the same steps from the same weights, on a tiny network.

use anyhow::Result;
use flatlab_shared::data::{DeviceImages, Normalisation};
use flatlab_shared::method::Method;
use flatlab_shared::network::{Architecture, Model, StateDict};
use flatlab_shared::recipe::Precision;
use flatlab_shared::training::Trainer;
use serde::Serialize;

use crate::bench::synthetic_images;
use crate::device::Compute;
use crate::predict;
use crate::progress::Progress;

const CLASSES: usize = 10;
const BATCH_SIZE: usize = 16;
const STEPS: usize = 3;

#[derive(Serialize)]
pub struct Agreement {
    pub what: String,
    /// ‖device − CPU‖ / ‖CPU‖.
    pub relative_error: f64,
    pub tolerance: f64,
    pub passed: bool,
}

impl Agreement {
    fn new(what: String, found: &[f32], expected: &[f32], tolerance: f64) -> Self {
        let squares = |(a, b): (&f32, &f32)| (f64::from(a - b).powi(2), f64::from(*b).powi(2));
        let (error, size) = found
            .iter()
            .zip(expected)
            .map(squares)
            .fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let relative_error = (error / size).sqrt();
        Self { what, relative_error, tolerance, passed: relative_error <= tolerance }
    }
}

/// Compares the logits, and each method's updates to the weights and the running statistics.
pub fn compare(compute: &Compute, seed: u64) -> Result<Vec<Agreement>> {
    let model = Model::initial(Architecture::new("resnet8".parse()?, 8, CLASSES)?, seed);
    let images = synthetic_images(BATCH_SIZE, CLASSES, seed)?;
    let normalisation = Normalisation::of(&images);
    let [on_device, on_cpu] = [compute, &Compute::cpu()]
        .map(|it| DeviceImages::new(images.clone(), &normalisation, &it.device));

    let (found, expected) =
        (predict::logits(&model, &on_device)?, predict::logits(&model, &on_cpu)?);
    let mut agreements =
        vec![Agreement::new("logits".into(), found.values(), expected.values(), 1e-4)];
    let mut precisions = vec![(Precision::F32, [0.01, 1e-4])];
    if compute.has_f16() {
        precisions.push((Precision::Mixed, [0.1, 0.01]));
    }
    let mut progress =
        Progress::new("comparing with the CPU", 0, (Method::all().len() * precisions.len()) as u64);
    for &method in Method::all() {
        let expected = updates(method, Precision::F32, &model, &on_cpu, seed)?;
        for &(precision, tolerances) in &precisions {
            let found = updates(method, precision, &model, &on_device, seed)?;
            for (part, name) in ["weights", "statistics"].into_iter().enumerate() {
                let what = format!("{} {} {name}", method.name(), precision.name());
                agreements.push(Agreement::new(
                    what,
                    &found[part],
                    &expected[part],
                    tolerances[part],
                ));
            }
            progress.advance(1);
        }
    }
    Ok(agreements)
}

/// How a few steps move the weights, and how they move the running statistics.
fn updates(
    method: Method,
    precision: Precision,
    model: &Model,
    images: &DeviceImages,
    seed: u64,
) -> Result<[Vec<f32>; 2]> {
    let mut recipe = method.recipe(CLASSES);
    // A small rate keeps rounding from flipping ReLUs, and a large λ makes FSFP's term count.
    (recipe.lr, recipe.lambda, recipe.augment) = (1e-3, 50.0, true);
    (recipe.seed, recipe.batch_size, recipe.precision) = (seed, BATCH_SIZE, precision);
    let mut trainer = Trainer::new(&recipe, model, images.clone())?;
    (0..STEPS).for_each(|_| trainer.step());
    let (before, after): (StateDict, StateDict) =
        (model.to_state_dict(), pollster::block_on(trainer.snapshot())?.model);
    let mut updates = [Vec::new(), Vec::new()];
    for (name, old) in before.iter().filter(|(name, _)| !name.ends_with("num_batches_tracked")) {
        let changes = after[name].values.iter().zip(&old.values).map(|(new, old)| new - old);
        updates[usize::from(name.contains("running"))].extend(changes);
    }
    Ok(updates)
}
