//! Dynamic loss scaling for mixed precision, decided on the device.
//!
//! Gradients are multiplied up so that f16 keeps their digits. A step that overflows is skipped and
//! halves the scale; a long stretch without one doubles it.

use burn::tensor::{Device, Tensor};
use flatlab_kernels::scaling::{Overflows, adjust, unscale};
use flatlab_kernels::transfer::upload;

const INITIAL_SCALE: f32 = 1024.0;
const STEPS_TO_DOUBLE: f32 = 2000.0;
/// The lower keeps the scale's inverse well inside f32. The upper is PyTorch's starting scale, and
/// leaves room in f16 for gradients up to 1, however long the calm goes on.
const LIMITS: [f32; 2] = [1.0 / (1 << 24) as f32, (1 << 16) as f32];

#[derive(Debug)]
pub(crate) struct LossScale {
    scale: Tensor<1>,
    /// The steps since the scale last changed, and those skipped since the epoch began.
    counts: Tensor<1>,
    /// Those of this step's passes so far.
    overflows: Option<Overflows>,
}

impl LossScale {
    /// The scale, the steps since it last changed, and the steps skipped.
    pub(crate) const INITIAL: [f32; 3] = [INITIAL_SCALE, 0.0, 0.0];

    pub(crate) fn new([scale, counts @ ..]: [f32; 3], device: &Device) -> Self {
        Self { scale: upload(&[scale], device), counts: upload(&counts, device), overflows: None }
    }

    /// The values that [`Self::new`] takes.
    pub(crate) fn state(&self) -> Tensor<1> {
        Tensor::cat(vec![self.scale.clone(), self.counts.clone()], 0)
    }

    /// Runs `backward` on the scaled `grad_logits`, and unscales the gradient that it returns.
    pub(crate) fn around(
        &mut self,
        grad_logits: Tensor<2>,
        backward: impl FnOnce(Tensor<2>) -> Tensor<1>,
    ) -> Tensor<1> {
        let scaled = backward(grad_logits * self.scale.clone().unsqueeze());
        let (gradient, overflows) = unscale(scaled, self.scale.clone(), self.overflows.take());
        self.overflows = Some(overflows);
        gradient
    }

    /// Ends a step and adjusts the scale. The result is 1 if any of the step's passes overflowed.
    pub(crate) fn settle(&mut self) -> Tensor<1> {
        let state = [self.scale.clone(), self.counts.clone()];
        let [scale, counts, skip] = adjust(state, self.overflows.take(), STEPS_TO_DOUBLE, LIMITS);
        (self.scale, self.counts) = (scale, counts);
        skip
    }

    pub(crate) fn start_epoch(&mut self) {
        self.counts = self.counts.clone() * upload(&[1.0, 0.0], &self.counts.device());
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
        let (skip, state) = (values(loss_scale.settle()), values(loss_scale.state()));
        assert_eq!(skip, [state[2] - start[2]]);
        state
    }

    #[test]
    fn the_scale_halves_on_overflow_and_doubles_after_2000_clean_steps() {
        assert_eq!(state_after([1024.0, 5.0, 1.0], &[1.0]), [1024.0, 6.0, 1.0]);
        assert_eq!(state_after([1024.0, 1999.0, 1.0], &[1.0]), [2048.0, 0.0, 1.0]);
        assert_eq!(state_after([1024.0, 1999.0, 1.0], &[f32::NAN]), [512.0, 0.0, 2.0]);
    }

    #[test]
    fn the_scale_stops_at_65536_and_a_larger_stored_one_comes_down_to_it() {
        assert_eq!(state_after([65_536.0, 1999.0, 0.0], &[1.0]), [65_536.0, 0.0, 0.0]);
        assert_eq!(state_after([16_777_216.0, 5.0, 0.0], &[1e-6]), [65_536.0, 6.0, 0.0]);
    }

    #[test]
    fn an_overflow_in_the_first_of_two_passes_counts() {
        assert_eq!(state_after(LossScale::INITIAL, &[f32::INFINITY, 1.0]), [512.0, 0.0, 1.0]);
    }

    #[test]
    fn a_long_gradient_comes_back_unscaled_and_one_bad_value_in_it_skips_that_step_alone() {
        let mut loss_scale = LossScale::new(LossScale::INITIAL, &device());
        let mut step = |gradient: &[f32]| {
            let grad_logits = upload(gradient, &device()).unsqueeze();
            let found = values(loss_scale.around(grad_logits, |it| it.squeeze_dim(0)));
            (values(loss_scale.settle())[0], found == gradient)
        };
        let gradient: Vec<f32> = (0..300_007).map(|at| at as f32).collect();
        for place in [0, 131_071, 300_006] {
            let mut spoilt = gradient.clone();
            spoilt[place] = f32::NEG_INFINITY;
            assert_eq!((step(&spoilt).0, step(&gradient)), (1.0, (0.0, true)));
        }
        loss_scale.start_epoch();
        assert_eq!(values(loss_scale.state()), [128.0, 1.0, 0.0]);
    }
}
