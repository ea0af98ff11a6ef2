//! What a method or an optimiser carries from one step to the next.

use std::collections::BTreeMap;

use burn::tensor::Tensor;

/// Named buffers, each with one value for every weight, or a single one if the name starts with
/// `scalar.`. They start at zero, and checkpoints hold them.
#[derive(Clone, Debug)]
pub struct State {
    pub(crate) buffers: BTreeMap<&'static str, Tensor<1>>,
}

impl State {
    pub(crate) fn zeros(names: &[&'static str], weights: &Tensor<1>) -> Self {
        let zeros = |name: &str| match Self::is_scalar(name) {
            true => Tensor::zeros([1], &weights.device()),
            false => weights.zeros_like(),
        };
        Self { buffers: names.iter().map(|&name| (name, zeros(name))).collect() }
    }

    pub(crate) fn is_scalar(name: &str) -> bool {
        name.starts_with("scalar.")
    }

    /// Takes a buffer out, so that an operation on it need not copy it. [`Self::put`] must follow
    /// within the step.
    ///
    /// # Panics
    ///
    /// If no buffer of that name was declared, or it is out already.
    pub fn take(&mut self, name: &str) -> Tensor<1> {
        self.buffers.remove(name).unwrap_or_else(|| panic!("there is no buffer `{name}` to take"))
    }

    /// Puts a buffer back, with its new values.
    pub fn put(&mut self, name: &'static str, values: Tensor<1>) {
        self.buffers.insert(name, values);
    }
}
