//! Work on all of the flat weights at once: a norm, and the optimiser's update.

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, backend_extension};
use burn::tensor::Tensor;

use crate::maybe::Maybe;

/// The arguments of `torch.optim.SGD`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "they have PyTorch's names")]
pub struct SgdOptions {
    pub lr: f32,
    pub momentum: f32,
    pub weight_decay: f32,
    pub nesterov: bool,
}

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(crate) trait Vectors: Backend {
    fn euclidean_norm(tensor: FloatTensor<Self>) -> FloatTensor<Self>;

    fn sgd_step(
        weights: FloatTensor<Self>,
        velocity: FloatTensor<Self>,
        gradient: FloatTensor<Self>,
        #[extension_type] skip: Maybe<Self>,
        options: SgdOptions,
    ) -> (FloatTensor<Self>, FloatTensor<Self>);
}

/// The Euclidean norm over every element, summed in an order that depends on their number alone.
pub fn norm<const D: usize>(tensor: Tensor<D>) -> Tensor<1> {
    Tensor::from_dispatch(Dispatch::euclidean_norm(tensor.into_dispatch()))
}

/// `torch.optim.SGD`'s update of the weights and their velocity, unless `skip`'s one value is 1.
pub fn sgd_step(
    state: [Tensor<1>; 2],
    gradient: Tensor<1>,
    skip: Option<Tensor<1>>,
    options: SgdOptions,
) -> [Tensor<1>; 2] {
    let ([weights, velocity], gradient) =
        (state.map(Tensor::into_dispatch), gradient.into_dispatch());
    let (weights, velocity) =
        Dispatch::sgd_step(weights, velocity, gradient, Maybe::of(skip), options);
    [weights, velocity].map(Tensor::from_dispatch)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::test_device::{device, values};
    use crate::transfer::upload;
    use crate::twin_tests::{assert_close, random};

    const LENGTHS: [usize; 3] = [1, 37, 200_003];

    #[test]
    fn the_norm_is_the_root_of_the_sum_of_squares() {
        for length in LENGTHS {
            let tensor = random(0, [length], &device());
            let squares: f64 = values(tensor.clone()).iter().map(|&it| f64::from(it * it)).sum();
            assert_relative_eq!(
                values(norm(tensor))[0],
                squares.sqrt() as f32,
                max_relative = 1e-5
            );
        }
    }

    #[test]
    fn the_update_is_that_of_plain_operations_and_can_be_skipped() {
        for (length, nesterov) in LENGTHS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let options = SgdOptions { lr: 0.1, momentum: 0.9, weight_decay: 0.3, nesterov };
            let [weights, velocity, gradient] = [0, 1, 2].map(|it| random(it, [length], &device()));
            let decayed = gradient.clone() + weights.clone() * 0.3;
            let faster = decayed.clone() + velocity.clone() * 0.9;
            let step = if nesterov { decayed + faster.clone() * 0.9 } else { faster.clone() };
            let moved = [weights.clone() - step * 0.1, faster].map(values);
            let state = [weights, velocity];
            let still = state.clone().map(values);
            for (skip, expected) in [(None, &moved), (Some(0.0), &moved), (Some(1.0), &still)] {
                let flag = skip.map(|it| upload(&[it], &device()));
                let found = sgd_step(state.clone(), gradient.clone(), flag, options).map(values);
                assert_close(&found, expected, 1e-6, (length, skip));
            }
        }
    }
}
