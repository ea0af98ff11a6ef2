//! The network that will be trained: its logits, and each layer's passes on equal inputs.

use anyhow::Result;
use flatlab_shared::data::{DeviceImages, Images, Normalisation};
use flatlab_shared::network::{LayerResults, Side, layer_by_layer};
use flatlab_shared::recipe::Precision;

use super::agreement::Agreement;
use crate::predict;

const F32_TOLERANCE: f64 = 1e-4;
/// Rounding to f16 moves a value by up to 5e-4 of itself, and a layer rounds several times.
const MIXED_TOLERANCE: f64 = 3e-3;

const PARTS: [&str; 4] = ["outputs", "statistics", "input gradients", "weight gradients"];

fn placed(images: &Images, side: Side<'_>) -> DeviceImages {
    DeviceImages::new(images.clone(), &Normalisation::of(images), side.device)
}

/// The whole network's, as it is evaluated. The reference comes first.
pub(super) fn logits(sides: [Side<'_>; 2], images: &Images) -> Result<Agreement> {
    let [expected, found] = sides.map(|side| predict::logits(side.model, &placed(images, side)));
    let mut agreement = Agreement::new("logits".into(), F32_TOLERANCE);
    agreement.include("", found?.values(), expected?.values());
    Ok(agreement)
}

/// Each of the [`PARTS`], in its worst layer. The reference comes first.
pub(super) fn compare(sides: [Side<'_>; 2], images: &Images, seed: u64) -> Result<[Agreement; 4]> {
    let precision = sides[1].precision;
    let tolerance = if precision == Precision::F32 { F32_TOLERANCE } else { MIXED_TOLERANCE };
    let mut agreements =
        PARTS.map(|part| Agreement::new(format!("{} {part}", precision.name()), tolerance));
    let judge = |layer: &str, results: [LayerResults; 2]| {
        let [expected, found] =
            results.map(|it| [it.outputs, it.statistics, it.grad_inputs, it.grad_parameters]);
        for (agreement, (found, expected)) in agreements.iter_mut().zip(found.iter().zip(&expected))
        {
            found.iter().zip(expected).for_each(|(a, b)| agreement.include(layer, a, b));
        }
    };
    pollster::block_on(layer_by_layer(sides, &placed(images, sides[0]), seed, judge))?;
    Ok(agreements)
}
