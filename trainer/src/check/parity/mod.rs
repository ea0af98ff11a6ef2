//! Holds a device against the CPU.
//!
//! Rounding flips a few ReLUs, which moves a whole network's gradient by about the square root of the
//! rounding, and would hide real faults. So the network is compared layer by layer, and the methods'
//! steps on a network that has no ReLU.

mod agreement;
mod layers;
mod steps;
#[cfg(test)]
mod tests;

pub use agreement::Agreement;
use anyhow::Result;
use flatlab_shared::data::SIDE;
use flatlab_shared::network::{Model, Side};
use flatlab_shared::recipe::Precision;

use crate::bench::{Plan, synthetic_images};
use crate::device::Compute;
use crate::progress::Progress;

/// Compares the plan's network and every method, in f32 and in the plan's precision.
pub(super) fn compare(plan: &Plan, compute: &Compute) -> Result<Vec<Agreement>> {
    let (model, cpu) = (Model::initial(plan.architecture, plan.seed), Compute::cpu().device);
    // Each size of layer has kernels of its own, whatever the batch. Large images come in fewer.
    let count = (plan.batch_size * SIDE.pow(2) / plan.side.max(SIDE).pow(2)).max(2);
    let images = synthetic_images(count, plan.architecture.classes, plan.seed)?.at_size(plan.side);
    let mut precisions = vec![Precision::F32, plan.precision];
    precisions.dedup();
    let cases = steps::cases(plan.precision)?;
    let mut progress =
        Progress::new("comparing with the CPU", 0, (precisions.len() + cases.len()) as u64);

    let reference = Side { model: &model, device: &cpu, precision: Precision::F32 };
    let subject = Side { device: &compute.device, ..reference };
    let mut agreements = vec![layers::logits([reference, subject], &images)?];
    for precision in precisions {
        let sides = [reference, Side { precision, ..subject }];
        agreements.extend(layers::compare(sides, &images, plan.seed)?);
        progress.advance(1);
    }
    for case in cases {
        let [expected, found] = [&cpu, &compute.device].map(|on| steps::take(&case.recipe, on));
        agreements.push(case.judge(&found?, &expected?));
        progress.advance(1);
    }
    Ok(agreements)
}
