//! The CPU twins, in f32, on every core. They choose AVX-512, AVX2, NEON or SIMD128 when they run.
//!
//! Work is divided by the tensors' shapes alone, and partial sums are added in a fixed order, so the
//! number of threads changes no bit of any result.

pub(crate) mod attention;
mod conv_bn;
mod convolution;
mod exponential;
mod filters;
pub(crate) mod gelu;
mod im2col;
mod lanes;
pub(crate) mod layer_norm;
mod lowering;
mod matrix;
mod noise;
mod norm;
mod passes;
mod sums;
#[cfg(test)]
mod tests;
mod uninit;
mod vector;
mod winograd;

use burn::backend::Flex;
use burn::backend::flex::FlexTensor;
use burn::tensor::{Shape, Tensor, TensorData};

fn tensor(values: Vec<f32>, shape: impl Into<Shape>) -> FlexTensor {
    FlexTensor::from_data(TensorData::new(values, shape))
}

fn wrapped<const D: usize>(values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
    Tensor::from_primitive::<Flex>(tensor(values, shape))
}

fn unwrapped<const D: usize>(tensor: Tensor<D>) -> Contiguous {
    Contiguous::of(&tensor.try_into_primitive::<Flex>().expect("a twin's operands are on the CPU"))
}

/// A tensor's values in row-major order, copied only if they are not stored so.
struct Contiguous(FlexTensor);

impl Contiguous {
    fn of(tensor: &FlexTensor) -> Self {
        Self(if tensor.as_slice::<f32>().is_some() {
            tensor.clone()
        } else {
            tensor.to_contiguous()
        })
    }

    fn dims<const D: usize>(&self) -> [usize; D] {
        self.0.layout().shape().dims()
    }
}

impl std::ops::Deref for Contiguous {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        self.0.as_slice().expect("the tensor is contiguous f32")
    }
}

/// The values in row-major order, to change. They are copied first if another tensor shares them.
fn values_mut(tensor: &mut FlexTensor) -> &mut [f32] {
    *tensor = tensor.to_contiguous();
    tensor.storage_mut()
}
