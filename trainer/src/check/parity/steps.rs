//! Whole steps of every method: the batch, the loss, the probe, the loss scale, the update and the tally.
//!
//! None of their kernels depends on the network, so all cards take the same steps of a small one.

use std::collections::BTreeMap;

use anyhow::Result;
use burn::tensor::Device;
use flatlab_shared::data::{DeviceImages, Images, Normalisation, SIDE};
use flatlab_shared::method::Method;
use flatlab_shared::network::{Architecture, Family, Features, Layers, Model, Network, Size, Spec};
use flatlab_shared::recipe::{Precision, Recipe};
use flatlab_shared::training::Trainer;

use super::agreement::Agreement;
use crate::bench::synthetic_images;

const F32_TOLERANCE: f64 = 1e-3;
const MIXED_TOLERANCE: f64 = 5e-3;
const BATCH: usize = 24;
/// More than a workgroup has threads.
const CLASSES: usize = 100;
/// The second has momentum to add, and in a run so short it is past the adaptive λ's warm-up.
const STEPS: usize = 2;

/// A convolution with its batch norm, and a classifier.
struct WithoutRelu;

impl Network for WithoutRelu {
    fn name(&self, _: Size) -> String {
        "network without ReLU".into()
    }

    fn usual_width(&self, _: Size) -> usize {
        16
    }

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let x = layers.conv_bn("conv", "bn", x, spec.width, 3, 2);
        layers.linear("fc", x.global_average_pool(), spec.classes)
    }
}

/// Steps to take on both devices.
pub(super) struct Case {
    what: String,
    pub(super) recipe: Recipe,
}

/// By name, how far each tensor of the model moved, and each of the epoch's figures.
pub(super) type Outcome = BTreeMap<String, Vec<f32>>;

/// Every method in f32. If the `precision` is mixed, also SGD in that, and steps that overflow.
pub(super) fn cases(precision: Precision) -> Result<Vec<Case>> {
    let case = |method: Method, precision: Precision| {
        let mut recipe = method.recipe(CLASSES);
        (recipe.epochs, recipe.batch_size) = (1, BATCH);
        (recipe.augment, recipe.precision) = (true, precision);
        // Each term is large enough to show in the update, and that in the weights' last digits.
        (recipe.lambda, recipe.rho, recipe.weight_decay, recipe.lr) = (200.0, 0.5, 0.01, 1.0);
        Case { what: format!("{} steps of {}", precision.name(), method.name()), recipe }
    };
    let mut cases: Vec<_> = Method::all().iter().map(|&it| case(it, Precision::F32)).collect();
    if precision == Precision::Mixed {
        // This radius takes the second pass out of f16's range.
        let recipe = Recipe { rho: 1e9, ..case("sam".parse()?, precision).recipe };
        let overflowing = Case { what: "mixed steps that overflow".into(), recipe };
        cases.extend([case("sgd".parse()?, precision), overflowing]);
    }
    Ok(cases)
}

impl Case {
    pub(super) fn judge(&self, found: &Outcome, expected: &Outcome) -> Agreement {
        let is_f32 = self.recipe.precision == Precision::F32;
        let tolerance = if is_f32 { F32_TOLERANCE } else { MIXED_TOLERANCE };
        let mut agreement = Agreement::new(self.what.clone(), tolerance);
        for (name, expected) in expected {
            agreement.include(name, found.get(name).map_or(&[], Vec::as_slice), expected);
        }
        agreement
    }
}

/// Random pixels over a random tint, without which all images would have one average.
fn images() -> Result<Images> {
    let random = synthetic_images(STEPS * BATCH, CLASSES, 0)?;
    let planes = random.pixels().chunks(SIDE * SIDE);
    let pixels = planes.flat_map(|plane| plane.iter().map(|pixel| pixel / 2 + plane[0] / 2));
    Ok(Images::new(pixels.collect(), random.labels().to_vec(), CLASSES)?)
}

pub(super) fn take(recipe: &Recipe, device: &Device) -> Result<Outcome> {
    let (family, images) = (Family::new(&WithoutRelu, [0, 0]), images()?);
    let model = Model::initial(Architecture::new(family, family.usual_width(), CLASSES)?, 0);
    let normalisation = Normalisation::of(&images);
    let mut trainer =
        Trainer::new(recipe, &model, DeviceImages::new(images, &normalisation, device))?;
    (0..STEPS).for_each(|_| trainer.step());
    let end = pollster::block_on(trainer.snapshot())?;
    let moves = model.to_state_dict().into_iter().map(|(name, start)| {
        let moved =
            end.model[&name].values.iter().zip(start.values).map(|(end, start)| end - start);
        (name, moved.collect())
    });
    let figures = end.figures().into_iter().map(|(name, figure)| (name, vec![figure as f32]));
    Ok(moves.chain(figures).collect())
}
