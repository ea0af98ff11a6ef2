//! The choices in a forward pass: which ReLUs are open, and which pixel each max-pool takes.
//!
//! A difference of gradients gives the Hessian only if these are held fixed. Otherwise each one
//! that switches adds a jump, which the true second derivative does not have.

use burn::tensor::module::{max_pool2d, max_pool2d_with_indices};
use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Int, Tensor};

use crate::kernels::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST};

/// The choices that one batch made.
#[derive(Default)]
pub(crate) struct Pattern {
    /// For each ReLU in turn, 1 where it was open.
    masks: Vec<Tensor<4>>,
    /// For each pooled value, the place in its plane that it came from.
    winners: Option<Tensor<4, Int>>,
}

pub(crate) enum Gates<'a> {
    /// Each follows its input.
    Free,
    /// The same, and its choice is kept.
    Recorded(&'a mut Pattern),
    /// Each repeats its choice, whatever its input. The number counts the ReLUs passed.
    Frozen(&'a Pattern, usize),
}

impl Gates<'_> {
    /// If so, the layers leave ReLU to [`Self::after_relu`].
    pub(super) fn are_frozen(&self) -> bool {
        matches!(self, Self::Frozen(..))
    }

    pub(super) fn after_relu(&mut self, output: Tensor<4>) -> Tensor<4> {
        match self {
            Self::Free => output,
            Self::Recorded(pattern) => {
                pattern.masks.push(output.clone().greater_scalar(0.0).float());
                output
            }
            Self::Frozen(pattern, passed) => {
                *passed += 1;
                output * pattern.masks[*passed - 1].clone().autodiff()
            }
        }
    }

    /// torchvision's 3 × 3 max-pool of stride 2.
    pub(super) fn max_pool(&mut self, input: Tensor<4>) -> Tensor<4> {
        let options = MaxPoolOptions::new([3; 2]).with_stride([2; 2]).with_padding([1; 2]);
        let input = input.permute(TO_CHANNELS_FIRST);
        let pooled = match self {
            Self::Free => max_pool2d(input, options),
            Self::Recorded(pattern) => {
                let (pooled, winners) = max_pool2d_with_indices(input, options);
                pattern.winners = Some(winners);
                pooled
            }
            Self::Frozen(pattern, _) => {
                let winners = pattern.winners.clone().expect("this network recorded the pattern");
                let shape = winners.dims();
                input.flatten::<3>(2, 3).gather(2, winners.flatten(2, 3)).reshape(shape)
            }
        };
        pooled.permute(TO_CHANNELS_LAST)
    }
}
