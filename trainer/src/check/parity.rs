//! Holds a device against the CPU: the same step from the same weights.
//!
//! It runs at the size that will be trained, because each size of layer has kernels of its own.

use std::collections::BTreeMap;

use anyhow::Result;
use flatlab_shared::data::{DeviceImages, Normalisation};
use flatlab_shared::method::Method;
use flatlab_shared::network::{Model, StateDict};
use flatlab_shared::recipe::Precision;
use flatlab_shared::training::Trainer;
use serde::Serialize;

use crate::bench::{Plan, synthetic_images};
use crate::device::Compute;
use crate::predict;
use crate::progress::Progress;

const LOGIT_TOLERANCE: f64 = 1e-4;

/// For the updates of the weights and of the running statistics.
///
/// Rounding flips a few ReLUs, which moves a gradient by about the square root of the rounding. For
/// ResNet-18 at batch 128, two correct f32 steps differ by 0.003 in the worst layer, by 0.09 after a
/// second pass uphill, and an f16 step differs from them by 0.13.
fn tolerances(method: Method, precision: Precision) -> [f64; 2] {
    match precision {
        Precision::F32 if method.passes() > 1 => [0.25, 1e-4],
        Precision::F32 => [0.02, 1e-4],
        _ => [0.3, 0.01],
    }
}

/// How close one result of the device is to the CPU's.
#[derive(Serialize)]
pub struct Agreement {
    /// What was compared.
    pub what: String,
    /// ‖device − CPU‖ / ‖CPU‖; for the weights, in the layer where that is largest.
    pub relative_error: f64,
    /// The most that it may be.
    pub tolerance: f64,
    /// Whether it is within that.
    pub passed: bool,
}

impl Agreement {
    fn new(what: String, relative_error: f64, tolerance: f64) -> Self {
        Self { what, relative_error, tolerance, passed: relative_error <= tolerance }
    }
}

/// The sums of squares behind a relative error.
#[derive(Default)]
struct Distance {
    error: f64,
    size: f64,
}

impl Distance {
    fn add(&mut self, found: f32, expected: f32) {
        self.error += f64::from(found - expected).powi(2);
        self.size += f64::from(expected).powi(2);
    }

    fn relative(&self) -> f64 {
        let relative = (self.error / self.size).sqrt();
        if relative.is_nan() { f64::INFINITY } else { relative }
    }
}

/// Compares the logits, and each method's update in f32, and SGD's in the plan's precision.
pub(super) fn compare(plan: &Plan, compute: &Compute) -> Result<Vec<Agreement>> {
    let model = Model::initial(plan.architecture, plan.seed);
    let images = synthetic_images(plan.batch_size, plan.architecture.classes, plan.seed)?;
    let normalisation = Normalisation::of(&images);
    let [on_device, on_cpu] = [compute, &Compute::cpu()]
        .map(|it| DeviceImages::new(images.clone(), &normalisation, &it.device));

    let (found, expected) =
        (predict::logits(&model, &on_device)?, predict::logits(&model, &on_cpu)?);
    let mut logits = Distance::default();
    found.values().iter().zip(expected.values()).for_each(|(&a, &b)| logits.add(a, b));
    let mut agreements = vec![Agreement::new("logits".into(), logits.relative(), LOGIT_TOLERANCE)];

    // Only convolutions run in f16, so one method covers them; in others rounding would swamp all.
    let mut cases: Vec<_> = Method::all().iter().map(|&it| (it, Precision::F32)).collect();
    cases.extend((plan.precision != Precision::F32).then_some(("sgd".parse()?, plan.precision)));
    let mut progress = Progress::new("comparing with the CPU", 0, cases.len() as u64);
    let start = model.to_state_dict();
    for (method, precision) in cases {
        let step = |precision: Precision, images: &DeviceImages| -> Result<StateDict> {
            let mut recipe = plan.recipe(method)?;
            // A large λ makes FSFP's term count, and without decay the update is the gradient.
            (recipe.lambda, recipe.weight_decay) = (200.0, 0.0);
            (recipe.augment, recipe.precision) = (true, precision);
            let mut trainer = Trainer::new(&recipe, &model, images.clone())?;
            trainer.step();
            Ok(pollster::block_on(trainer.snapshot())?.model)
        };
        let (found, expected) = (step(precision, &on_device)?, step(Precision::F32, &on_cpu)?);
        let judged =
            update_errors(&start, &found, &expected).into_iter().zip(tolerances(method, precision));
        for (part, (error, tolerance)) in ["weights", "statistics"].iter().zip(judged) {
            let what = format!("{} {} {part}", method.name(), precision.name());
            agreements.push(Agreement::new(what, error, tolerance));
        }
        progress.advance(1);
    }
    Ok(agreements)
}

/// The relative errors in how far the weights, and the running statistics, moved from `start`.
fn update_errors(start: &StateDict, found: &StateDict, expected: &StateDict) -> [f64; 2] {
    let (mut layers, mut statistics) = (BTreeMap::<&str, Distance>::new(), Distance::default());
    for (name, start) in start {
        let distance = match start.shape.len() {
            0 => continue,
            1 if name.contains("running") => &mut statistics,
            // One vector's gradient can all but cancel, so the vectors are judged together.
            1 => layers.entry("vectors").or_default(),
            _ => layers.entry(name).or_default(),
        };
        for ((found, expected), start) in
            found[name].values.iter().zip(&expected[name].values).zip(&start.values)
        {
            distance.add(found - start, expected - start);
        }
    }
    [layers.values().map(Distance::relative).fold(0.0, f64::max), statistics.relative()]
}

#[cfg(test)]
mod tests {
    use flatlab_shared::network::Array;

    use super::*;

    #[test]
    fn a_fault_in_one_small_layer_is_not_averaged_away() {
        let model = |small: f32, rest: f32| -> StateDict {
            [
                ("small", vec![1, 1], small),
                ("large", vec![100, 100], rest),
                ("bn.running_var", vec![1], rest),
            ]
            .map(|(name, shape, value)| {
                (name.into(), Array { values: vec![value; shape.iter().product()], shape })
            })
            .into()
        };
        let errors =
            |small: f32| update_errors(&model(1.0, 1.0), &model(small, 3.0), &model(3.0, 3.0));
        assert_eq!([errors(3.0), errors(2.0)], [[0.0, 0.0], [0.5, 0.0]]);
        assert_eq!(errors(f32::NAN)[0], f64::INFINITY);
    }
}
