//! Dynamic loss scaling for mixed precision, decided on the device.
//!
//! Gradients are multiplied up so that f16 keeps their digits. A step that overflows is skipped and
//! halves the scale; a long stretch without one doubles it.

use burn::tensor::{Bool, Device, Tensor};
use flatlab_kernels::transfer::upload;
use flatlab_kernels::vector::norm;

const INITIAL_SCALE: f32 = 1024.0;
const STEPS_TO_DOUBLE: f32 = 2000.0;
/// Keeps the scale and its inverse well inside f32, however long overflows or calm go on.
const SCALE_LIMIT: f32 = (1 << 24) as f32;

#[derive(Debug)]
pub(crate) struct LossScale {
    scale: Tensor<1>,
    clean_steps: Tensor<1>,
    /// Since the epoch began.
    skipped_steps: Tensor<1>,
    /// The sum of the norms of this step's gradients, which is finite only if each of their values is.
    norm_sum: Tensor<1>,
}

impl LossScale {
    /// The scale, the steps since it last changed, and the steps skipped.
    pub(crate) const INITIAL: [f32; 3] = [INITIAL_SCALE, 0.0, 0.0];

    pub(crate) fn new(state: [f32; 3], device: &Device) -> Self {
        let [scale, clean_steps, skipped_steps] = state.map(|value| upload(&[value], device));
        Self { norm_sum: scale.zeros_like(), scale, clean_steps, skipped_steps }
    }

    /// The values that [`Self::new`] takes.
    pub(crate) fn state(&self) -> Tensor<1> {
        Tensor::cat(
            vec![self.scale.clone(), self.clean_steps.clone(), self.skipped_steps.clone()],
            0,
        )
    }

    /// Runs `backward` on the scaled `grad_logits`, and unscales the gradient that it returns.
    pub(crate) fn around(
        &mut self,
        grad_logits: Tensor<2>,
        backward: impl FnOnce(Tensor<2>) -> Tensor<1>,
    ) -> Tensor<1> {
        let gradient = backward(grad_logits * self.scale.clone().unsqueeze()) / self.scale.clone();
        self.norm_sum = self.norm_sum.clone() + norm(gradient.clone());
        gradient
    }

    /// Ends a step and adjusts the scale. True if any of the step's passes overflowed.
    pub(crate) fn settle(&mut self) -> Tensor<1, Bool> {
        let norm_sum = std::mem::replace(&mut self.norm_sum, self.scale.zeros_like());
        let overflowed = norm_sum.is_finite().bool_not();
        let clean_steps = (self.clean_steps.clone() + 1.0).mask_fill(overflowed.clone(), 0.0);
        let grows = clean_steps.clone().greater_equal_scalar(STEPS_TO_DOUBLE);
        let factor =
            self.scale.ones_like().mask_fill(grows.clone(), 2.0).mask_fill(overflowed.clone(), 0.5);
        self.scale = (self.scale.clone() * factor).clamp(SCALE_LIMIT.recip(), SCALE_LIMIT);
        self.clean_steps = clean_steps.mask_fill(grows, 0.0);
        self.skipped_steps = self.skipped_steps.clone() + overflowed.clone().float();
        overflowed
    }

    pub(crate) fn start_epoch(&mut self) {
        self.skipped_steps = self.skipped_steps.zeros_like();
    }
}

#[cfg(test)]
mod tests {
    use flatlab_kernels::test_device::{device, values};

    use super::*;

    fn state_after(start: [f32; 3], gradients: &[f32]) -> Vec<f32> {
        let mut loss_scale = LossScale::new(start, &device());
        for &grad_logits in gradients {
            let _ = loss_scale
                .around(upload(&[grad_logits], &device()).unsqueeze(), |it| it.squeeze_dim(0));
        }
        let _ = loss_scale.settle();
        values(loss_scale.state())
    }

    #[test]
    fn the_scale_halves_on_overflow_and_doubles_after_2000_clean_steps() {
        assert_eq!(state_after([1024.0, 5.0, 1.0], &[1.0]), [1024.0, 6.0, 1.0]);
        assert_eq!(state_after([1024.0, 1999.0, 1.0], &[1.0]), [2048.0, 0.0, 1.0]);
        assert_eq!(state_after([1024.0, 1999.0, 1.0], &[f32::NAN]), [512.0, 0.0, 2.0]);
    }

    #[test]
    fn an_overflow_in_the_first_of_two_passes_counts() {
        assert_eq!(state_after(LossScale::INITIAL, &[f32::INFINITY, 1.0]), [512.0, 0.0, 1.0]);
    }
}
