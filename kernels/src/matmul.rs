//! The matrix product of a fully connected layer.
//!
//! On a GPU with wide subgroups and 32 KiB of shared memory, burn's own asks for more than that, and
//! panics. These products are a sliver of a step, so the twin takes the plainest way.

use burn::backend::flex::FlexTensor;
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, Flex, backend_extension};
use burn::tensor::Tensor;

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(crate) trait Matmul: Backend {
    fn matrix_product(left: FloatTensor<Self>, right: FloatTensor<Self>) -> FloatTensor<Self>;
}

impl Matmul for Flex {
    fn matrix_product(left: FlexTensor, right: FlexTensor) -> FlexTensor {
        Self::float_matmul(left, right)
    }
}

/// `left` × `right`. Either may be a transposed view, which is not copied.
pub fn matmul(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    Tensor::from_dispatch(Dispatch::matrix_product(left.into_dispatch(), right.into_dispatch()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_device::{device, values};
    use crate::twin_tests::{assert_close, random};

    #[test]
    fn a_product_is_the_sums_of_its_definition_whichever_factor_is_transposed() {
        let [rows, depth, columns] = [5, 37, 3];
        let factor = |seed, [height, width]: [usize; 2], is_turned| {
            let stored = |shape| random(seed, shape, &device());
            if is_turned { stored([width, height]).transpose() } else { stored([height, width]) }
        };
        for turned in [[false, false], [true, false], [false, true]] {
            let left = factor(0, [rows, depth], turned[0]);
            let right = factor(1, [depth, columns], turned[1]);
            let [a, b] = [left.clone(), right.clone()].map(values);
            let cell = |at: usize| {
                (0..depth)
                    .map(|k| a[at / columns * depth + k] * b[k * columns + at % columns])
                    .sum()
            };
            let expected: Vec<f32> = (0..rows * columns).map(cell).collect();
            assert_close(&[values(matmul(left, right))], &[expected], 1e-5, turned);
        }
    }
}
