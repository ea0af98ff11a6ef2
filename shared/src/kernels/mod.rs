//! The operations in which training spends its time, written for flatlab's own networks.
//!
//! Only this folder names a backend. Kernels enter through burn's extension mechanism, so their
//! callers see ordinary tensors on whatever device they were given. Feature maps are channels-last:
//! batch × height × width × channels.

mod cpu;
pub(crate) mod gather;
#[cfg(feature = "gpu")]
mod gpu;
pub(crate) mod layer;
pub(crate) mod noise;
pub(crate) mod passes;
pub(crate) mod product;
#[cfg(test)]
mod twin_tests;
pub(crate) mod vector;

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, ExtensionType};
use burn::tensor::{Device, Tensor};

pub(crate) const TO_CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
pub(crate) const TO_CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

pub(crate) fn cpu_device() -> Device {
    Device::flex()
}

/// An `Option` that can cross burn's dispatch.
#[derive(ExtensionType)]
enum Maybe<B: Backend> {
    Absent,
    Present(FloatTensor<B>),
}

impl<B: Backend> Maybe<B> {
    fn new(tensor: Option<FloatTensor<B>>) -> Self {
        tensor.map_or(Self::Absent, Self::Present)
    }

    fn into_option(self) -> Option<FloatTensor<B>> {
        match self {
            Self::Absent => None,
            Self::Present(tensor) => Some(tensor),
        }
    }
}

impl Maybe<Dispatch> {
    fn of<const D: usize>(tensor: Option<Tensor<D>>) -> Self {
        Self::new(tensor.map(Tensor::into_dispatch))
    }

    fn into_tensor<const D: usize>(self) -> Option<Tensor<D>> {
        self.into_option().map(Tensor::from_dispatch)
    }
}
