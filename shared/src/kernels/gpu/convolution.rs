//! Direct convolution for the software adapter: three small kernels that serve every size, in f32
//! or f16, and sum in f32.

use burn::backend::TensorMetadata;
use burn::backend::cubecl::dtype_to_storage_type;
use burn::backend::ops::FloatTensorOps;
use burn::tensor::{DType, Shape};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::cast;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::output;
use crate::kernels::convolution::{Convolve, output_shape};

/// The most output pixels that one thread sums over: Mesa silently ends loops after 65,535 turns.
const SHARE: usize = 16_384;

impl Convolve for CubeBackend {
    fn convolve(input: CubeTensor, kernel: CubeTensor, stride: usize) -> CubeTensor {
        let dtype = dtype_to_storage_type(input.dtype);
        let (result, count, dim) =
            output(&input, output_shape(&input.shape(), &kernel.shape(), &stride), input.dtype);
        let [input, kernel, target] =
            [input, kernel, result.clone()].map(CubeTensor::into_tensor_arg);
        forward::launch(&result.client, count, dim, input, kernel, target, stride, dtype);
        result
    }

    fn input_gradient(
        input: CubeTensor,
        kernel: CubeTensor,
        slope: CubeTensor,
        stride: usize,
    ) -> CubeTensor {
        let dtype = dtype_to_storage_type(input.dtype);
        let (result, count, dim) = output(&input, input.shape(), input.dtype);
        let [slope, kernel, target] =
            [slope, kernel, result.clone()].map(CubeTensor::into_tensor_arg);
        to_input::launch(&result.client, count, dim, slope, kernel, target, stride, dtype);
        result
    }

    fn kernel_gradient(
        input: CubeTensor,
        kernel: CubeTensor,
        slope: CubeTensor,
        stride: usize,
    ) -> CubeTensor {
        let [outputs, inputs, size, _] = kernel.shape().dims();
        let shares = (slope.shape().num_elements() / outputs).div_ceil(SHARE);
        let (parts, count, dim) =
            output(&input, Shape::new([shares * outputs, inputs, size, size]), DType::F32);
        let [input, slope, target] = [input, slope, parts.clone()].map(CubeTensor::into_tensor_arg);
        to_kernel::launch(
            &parts.client,
            count,
            dim,
            input,
            slope,
            target,
            stride,
            dtype_to_storage_type(kernel.dtype),
        );
        let parts = Self::float_reshape(parts, Shape::new([shares, kernel.shape().num_elements()]));
        cast(Self::float_reshape(Self::float_sum_dim(parts, 0), kernel.shape()), kernel.dtype)
    }
}

/// This thread's index along `axis` of the contiguous output.
#[cube]
fn place<F: Float>(target: &Tensor<F>, axis: usize) -> usize {
    ABSOLUTE_POS / target.stride(axis) % target.shape(axis)
}

/// The value at these indices, or zero if the middle two are outside. One below zero has wrapped.
#[cube]
fn at<F: Float>(tensor: &Tensor<F>, a: usize, b: usize, c: usize, d: usize) -> f32 {
    let mut value = 0.0f32;
    if b < tensor.shape(1) && c < tensor.shape(2) {
        let outer = a * tensor.stride(0) + b * tensor.stride(1);
        value = f32::cast_from(tensor[outer + c * tensor.stride(2) + d * tensor.stride(3)]);
    }
    value
}

#[cube(launch)]
fn forward<F: Float>(
    input: &Tensor<F>,
    kernel: &Tensor<F>,
    target: &mut Tensor<F>,
    stride: usize,
    #[define(F)] _dtype: ElemType,
) {
    if ABSOLUTE_POS < target.len() {
        let size = kernel.shape(2);
        let image = place(&*target, 0);
        let top = place(&*target, 1) * stride - size / 2;
        let left = place(&*target, 2) * stride - size / 2;
        let filter = place(&*target, 3);
        let mut sum = 0.0f32;
        for tap in 0..size * size {
            for channel in 0..input.shape(3) {
                sum += at(input, image, top + tap / size, left + tap % size, channel)
                    * at(kernel, filter, channel, tap / size, tap % size);
            }
        }
        target[ABSOLUTE_POS] = F::cast_from(sum);
    }
}

#[cube(launch)]
fn to_input<F: Float>(
    slope: &Tensor<F>,
    kernel: &Tensor<F>,
    target: &mut Tensor<F>,
    stride: usize,
    #[define(F)] _dtype: ElemType,
) {
    if ABSOLUTE_POS < target.len() {
        let size = kernel.shape(2);
        let image = place(&*target, 0);
        let channel = place(&*target, 3);
        let mut sum = 0.0f32;
        for tap in 0..size * size {
            let y = place(&*target, 1) + size / 2 - tap / size;
            let x = place(&*target, 2) + size / 2 - tap % size;
            if y % stride + x % stride == 0 {
                for filter in 0..slope.shape(3) {
                    sum += at(slope, image, y / stride, x / stride, filter)
                        * at(kernel, filter, channel, tap / size, tap % size);
                }
            }
        }
        target[ABSOLUTE_POS] = F::cast_from(sum);
    }
}

/// `target` holds one kernel's gradient for each share of the output pixels.
#[cube(launch)]
fn to_kernel<F: Float>(
    input: &Tensor<F>,
    slope: &Tensor<F>,
    target: &mut Tensor<f32>,
    stride: usize,
    #[define(F)] _dtype: ElemType,
) {
    if ABSOLUTE_POS < target.len() {
        let height = slope.shape(1);
        let width = slope.shape(2);
        let first = place(&*target, 0) / slope.shape(3) * SHARE;
        let filter = place(&*target, 0) % slope.shape(3);
        let channel = place(&*target, 1);
        let top = place(&*target, 2) - target.shape(2) / 2;
        let left = place(&*target, 3) - target.shape(3) / 2;
        let mut sum = 0.0f32;
        for pixel in first..(first + SHARE).min(slope.shape(0) * height * width) {
            let image = pixel / width / height;
            let y = pixel / width % height;
            let x = pixel % width;
            sum += at(slope, image, y, x, filter)
                * at(input, image, top + y * stride, left + x * stride, channel);
        }
        target[ABSOLUTE_POS] = sum;
    }
}
