//! Convolution. The plain version is burn's own, which GPUs run and autotune.
//!
//! The CPU has a faster twin. So has the software adapter, where compiling autotune's candidates
//! takes minutes for each layer.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, AutodiffBackend, Backend, Dispatch, backend_extension};
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{FloatDType, Shape, Tensor};

use super::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST, is_on_cpu};

/// Convolves with a square `kernel` in PyTorch's layout, padded by half its size.
pub(crate) fn convolve(input: Tensor<4>, kernel: Tensor<4>, stride: usize) -> Tensor<4> {
    #[cfg(feature = "gpu")]
    if super::gpu::avoids_tuning(&input.device()) {
        return twin(input, kernel, stride);
    }
    if !is_on_cpu(&input) {
        return plain(input, kernel, stride);
    }
    // f16 factors are multiplied and summed in f32 and rounded once, as on a tensor core.
    let dtype = FloatDType::from(input.dtype());
    twin(input.cast(FloatDType::F32), kernel.cast(FloatDType::F32), stride).cast(dtype)
}

fn plain(input: Tensor<4>, kernel: Tensor<4>, stride: usize) -> Tensor<4> {
    let options = ConvOptions::new([stride; 2], [kernel.dims()[2] / 2; 2], [1; 2], 1);
    conv2d(input.permute(TO_CHANNELS_FIRST), kernel, None, options).permute(TO_CHANNELS_LAST)
}

fn twin(input: Tensor<4>, kernel: Tensor<4>, stride: usize) -> Tensor<4> {
    Tensor::from_dispatch(Dispatch::convolve(input.into_dispatch(), kernel.into_dispatch(), stride))
}

pub(super) fn output_shape(input: &Shape, kernel: &Shape, stride: &usize) -> Shape {
    Shape::new([input[0], input[1].div_ceil(*stride), input[2].div_ceil(*stride), kernel[0]])
}

/// `slope` is the gradient at the output.
#[backend_extension(Flex, Autodiff, Cube: cfg(feature = "gpu"))]
pub(super) trait Convolve: Backend {
    fn convolve(
        input: FloatTensor<Self>,
        kernel: FloatTensor<Self>,
        stride: usize,
    ) -> FloatTensor<Self>;

    fn input_gradient(
        input: FloatTensor<Self>,
        kernel: FloatTensor<Self>,
        slope: FloatTensor<Self>,
        stride: usize,
    ) -> FloatTensor<Self>;

    fn kernel_gradient(
        input: FloatTensor<Self>,
        kernel: FloatTensor<Self>,
        slope: FloatTensor<Self>,
        stride: usize,
    ) -> FloatTensor<Self>;
}

impl<B: Convolve, C: CheckpointStrategy> Convolve for Autodiff<B, C> {
    fn convolve(
        input: FloatTensor<Self>,
        kernel: FloatTensor<Self>,
        stride: usize,
    ) -> FloatTensor<Self> {
        let ((input, input_node), (kernel, kernel_node)) =
            (input.into_parts(), kernel.into_parts());
        let output = B::convolve(input.clone(), kernel.clone(), stride);
        match Gradient.prepare::<C>([input_node, kernel_node]).compute_bound().stateful() {
            OpsKind::Tracked(op) => op.finish((input, kernel, stride), output),
            OpsKind::UnTracked(op) => op.finish(output),
        }
    }

    // burn has no second derivatives, so a gradient is a constant.
    fn input_gradient(
        input: FloatTensor<Self>,
        kernel: FloatTensor<Self>,
        slope: FloatTensor<Self>,
        stride: usize,
    ) -> FloatTensor<Self> {
        let [input, kernel, slope] = [input, kernel, slope].map(Self::inner);
        Self::from_inner(B::input_gradient(input, kernel, slope, stride))
    }

    fn kernel_gradient(
        input: FloatTensor<Self>,
        kernel: FloatTensor<Self>,
        slope: FloatTensor<Self>,
        stride: usize,
    ) -> FloatTensor<Self> {
        let [input, kernel, slope] = [input, kernel, slope].map(Self::inner);
        Self::from_inner(B::kernel_gradient(input, kernel, slope, stride))
    }
}

#[derive(Debug)]
struct Gradient;

impl<B: Convolve> Backward<B, 2> for Gradient {
    /// The input, the kernel and the stride.
    type State = (FloatTensor<B>, FloatTensor<B>, usize);

    fn backward(self, op: Ops<Self::State, 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let slope = gradients.consume::<B>(&op.node);
        let ((input, kernel, stride), [input_node, kernel_node]) = (op.state, op.parents);
        if let Some(node) = kernel_node {
            let gradient = B::kernel_gradient(input.clone(), kernel.clone(), slope.clone(), stride);
            gradients.register::<B>(node.id, gradient);
        }
        if let Some(node) = input_node {
            gradients.register::<B>(node.id, B::input_gradient(input, kernel, slope, stride));
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::kernels::twin_tests::{SHAPES, assert_close, random, results};
    use crate::test_device::device;

    type Version = fn(Tensor<4>, Tensor<4>, usize) -> Tensor<4>;

    /// Holds `version`, on the test device, against burn's f32 convolution on the CPU.
    fn assert_agrees(version: Version, dtype: FloatDType, shape: [usize; 4], layer: [usize; 3]) {
        let [size, stride, outputs] = layer;
        let inputs =
            |device| [random(0, shape, device), random(1, [outputs, shape[3], size, size], device)];
        let (device, cpu) = (device(), Device::flex());
        let found = results(&inputs(&device), |[x, kernel]| {
            version(x.cast(dtype), kernel.cast(dtype), stride)
        });
        let expected = results(&inputs(&cpu), |[x, kernel]| plain(x, kernel, stride));
        let tolerance = if dtype == FloatDType::F32 { 1e-4 } else { 1e-2 };
        assert_close(&found, &expected, tolerance, (dtype, shape, layer));
    }

    #[test]
    fn the_twin_and_its_gradients_agree_with_burns() {
        for shape in SHAPES {
            for layer in [[3, 1, 5], [3, 2, 18], [1, 1, 7], [1, 2, 1]] {
                assert_agrees(twin, FloatDType::F32, shape, layer);
            }
        }
    }

    #[test]
    fn what_a_real_gpu_runs_agrees_in_f32_and_f16() {
        for dtype in [FloatDType::F32, FloatDType::F16] {
            assert_agrees(plain, dtype, [1, 4, 4, 2], [3, 2, 2]);
        }
    }
}
