//! The choices in a forward pass: which ReLUs are open, and which pixel each max-pool takes.
//!
//! A difference of gradients gives the Hessian only if these are held fixed. Otherwise each one
//! that switches adds a jump, which the true second derivative does not have.

use burn::tensor::module::{max_pool2d_with_indices, max_pool2d_with_indices_backward};
use burn::tensor::ops::MaxPoolOptions;
use burn::tensor::{Int, Tensor};
use flatlab_kernels::layer::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST};

use super::blueprint::Pool;

/// For each pooled value, channels first, the place in its plane that it came from.
type Winners = Tensor<4, Int>;

/// The choices that one batch made.
#[derive(Default)]
pub(crate) struct Pattern {
    /// For each ReLU in turn, 1 where it was open.
    masks: Vec<Tensor<4>>,
    /// For each max-pool, with the number of ReLUs before it.
    winners: Vec<(usize, Winners)>,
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
    /// If so, the layers leave ReLU to the mask from [`Self::after_relu`].
    pub(super) fn are_frozen(&self) -> bool {
        matches!(self, Self::Frozen(..))
    }

    /// The mask by which `output` is still to be multiplied, if any.
    pub(super) fn after_relu(&mut self, output: &Tensor<4>) -> Option<Tensor<4>> {
        match self {
            Self::Free => None,
            Self::Recorded(pattern) => {
                pattern.masks.push(output.clone().greater_scalar(0.0).float());
                None
            }
            Self::Frozen(pattern, passed) => {
                *passed += 1;
                Some(pattern.masks[*passed - 1].clone())
            }
        }
    }

    pub(super) fn max_pool(&mut self, pool: Pool, input: Tensor<4>) -> (Tensor<4>, Winners) {
        let input = input.permute(TO_CHANNELS_FIRST);
        let (pooled, winners) = if let Self::Frozen(pattern, passed) = self {
            let recorded = pattern.winners.iter().find(|(relus, _)| relus == passed);
            let winners = recorded.expect("this network recorded the pattern").1.clone();
            let pooled = input.flatten::<3>(2, 3).gather(2, winners.clone().flatten(2, 3));
            (pooled.reshape(winners.dims()), winners)
        } else {
            let options = MaxPoolOptions::new([pool.size; 2]).with_stride([2; 2]);
            max_pool2d_with_indices(input, options.with_padding([pool.padding; 2]))
        };
        if let Self::Recorded(pattern) = self {
            pattern.winners.push((pattern.masks.len(), winners.clone()));
        }
        (pooled.permute(TO_CHANNELS_LAST), winners)
    }
}

impl Pool {
    /// The slope of the `input`, given that of what was pooled.
    pub(super) fn backward(
        self,
        input: Tensor<4>,
        winners: Winners,
        slope: Tensor<4>,
    ) -> Tensor<4> {
        let [input, slope] = [input, slope].map(|it| it.permute(TO_CHANNELS_FIRST));
        let [size, stride, padding, dilation] = [self.size, 2, self.padding, 1].map(|it| [it; 2]);
        max_pool2d_with_indices_backward(
            input, size, stride, padding, dilation, false, slope, winners,
        )
        .permute(TO_CHANNELS_LAST)
    }
}
