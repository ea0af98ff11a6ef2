//! Named tensors on the host.

use std::collections::BTreeMap;

/// A tensor on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis; empty for a single number.
    pub shape: Vec<usize>,
    /// The values, in row-major order.
    pub values: Vec<f32>,
}

/// Tensors by name.
pub type StateDict = BTreeMap<String, Array>;

/// Whether the name of any of the `tensors` starts with `prefix`.
#[cfg(feature = "tensor")]
pub(super) fn has_module(tensors: &StateDict, prefix: &str) -> bool {
    tensors.range(prefix.to_owned()..).next().is_some_and(|(name, _)| name.starts_with(prefix))
}

/// How many blocks each stage has, given the `prefix` of a stage from 1 and its block from 0.
#[cfg(feature = "tensor")]
pub(super) fn blocks_in_stages(
    tensors: &StateDict,
    prefix: fn(usize, usize) -> String,
) -> Vec<usize> {
    let blocks =
        |stage| (0..).take_while(|&block| has_module(tensors, &prefix(stage, block))).count();
    (1..).map(blocks).take_while(|&blocks| blocks > 0).collect()
}
