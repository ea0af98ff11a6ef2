//! Frozen activation masks: which ReLUs a batch opened, and which pixel each max-pool took.
//!
//! A difference of gradients gives the Hessian only if these are held fixed. Otherwise each one
//! that switches adds a jump, which the true second derivative does not have.

use std::collections::BTreeMap;

use burn::tensor::{Int, Tensor};

/// One batch's masks, by node.
#[derive(Default)]
pub(crate) struct ActivationMasks {
    /// 1 where the ReLU was open.
    pub(super) relus: BTreeMap<usize, Tensor<4>>,
    /// PyTorch's `return_indices`, channels first.
    pub(super) pools: BTreeMap<usize, Tensor<4, Int>>,
}

/// What the ReLUs and max-pools of a pass do.
pub(crate) enum Masking<'a> {
    /// Each follows its input.
    Free,
    /// The same, and its mask is kept.
    Record(&'a mut ActivationMasks),
    /// Each applies its recorded mask, whatever its input.
    Frozen(&'a ActivationMasks),
}
