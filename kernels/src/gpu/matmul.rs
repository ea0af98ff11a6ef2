//! The GPU twin of the matrix product: a thread for each value, which reads the factors where they lie.

use burn::backend::TensorMetadata;
use burn_cubecl::CubeBackend;
use burn_cubecl::tensor::CubeTensor;
use cubecl::prelude::*;

use super::{buffer, output};
use crate::matmul::Matmul;

impl Matmul for CubeBackend {
    fn matrix_product(left: CubeTensor, right: CubeTensor) -> CubeTensor {
        let (result, count, dim) = output(&left, [left.shape()[0], right.shape()[1]].into());
        let [left, right] = [left, right].map(CubeTensor::into_tensor_arg);
        dot_products::launch(&result.client, count, dim, left, right, buffer(&result));
        result
    }
}

#[cube(launch)]
fn dot_products(left: &Tensor<f32>, right: &Tensor<f32>, result: &mut [f32]) {
    if ABSOLUTE_POS >= result.len() {
        terminate!();
    }
    let row = ABSOLUTE_POS / right.shape(1) * left.stride(0);
    let column = ABSOLUTE_POS % right.shape(1) * right.stride(1);
    let mut sum = 0.0f32;
    for at in 0..left.shape(1) {
        sum += left[row + at * left.stride(1)] * right[column + at * right.stride(0)];
    }
    result[ABSOLUTE_POS] = sum;
}
