//! The arithmetic of a dynamic loss scale. `step/loss_scale.rs` holds its state, and tests it.

use burn::tensor::Tensor;

#[cfg(feature = "gpu")]
use crate::gpu;
use crate::vector::norm;

/// Counts whose sum is above zero if some gradient of a step had a value that is not finite.
#[derive(Debug)]
pub struct Overflows(Tensor<1>);

/// `gradient` over `scale`. Its overflows join the `earlier` ones, of gradients of the same length.
pub fn unscale(
    gradient: Tensor<1>,
    scale: Tensor<1>,
    earlier: Option<Overflows>,
) -> (Tensor<1>, Overflows) {
    let earlier = earlier.map(|overflows| overflows.0);
    #[cfg(feature = "gpu")]
    if gpu::is_on_gpu(&gradient) {
        let [gradient, overflows] = gpu::scaling::unscale(gradient, scale, earlier);
        return (gradient, Overflows(overflows));
    }
    let gradient = gradient / scale;
    let overflowed = norm(gradient.clone()).is_finite().bool_not().float();
    (gradient, Overflows(earlier.into_iter().fold(overflowed, Tensor::add)))
}

/// Ends a step. The `scale` halves if it overflowed, doubles after `steps_to_double` that did not, and
/// stays within its `limits`. The two `counts` are of those steps, and of the steps that overflowed.
///
/// Returns both anew, and 1 if the step overflowed or else 0.
pub fn adjust(
    [scale, counts]: [Tensor<1>; 2],
    overflows: Option<Overflows>,
    steps_to_double: f32,
    limits: [f32; 2],
) -> [Tensor<1>; 3] {
    let overflows = overflows.map_or_else(|| scale.zeros_like(), |overflows| overflows.0);
    #[cfg(feature = "gpu")]
    if gpu::is_on_gpu(&scale) {
        return gpu::scaling::adjust([scale, counts], overflows, steps_to_double, limits);
    }
    let overflowed = overflows.greater_scalar(0.0);
    let clean_steps = (counts.clone().slice(0..1) + 1.0).mask_fill(overflowed.clone(), 0.0);
    let grows = clean_steps.clone().greater_equal_scalar(steps_to_double);
    let factor = scale.ones_like().mask_fill(grows.clone(), 2.0).mask_fill(overflowed.clone(), 0.5);
    let skip = overflowed.float();
    let counts = vec![clean_steps.mask_fill(grows, 0.0), counts.slice(1..2) + skip.clone()];
    [(scale * factor).clamp(limits[0], limits[1]), Tensor::cat(counts, 0), skip]
}
