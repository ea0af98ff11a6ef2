//! FSFP's logit noise: normal draws, the same on every device up to rounding, and the flips they cause.

use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, backend_extension};
use burn::tensor::{Shape, Tensor};

use crate::counter::Key;

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(crate) trait Noise: Backend {
    /// `like` only names the device.
    fn normals(like: FloatTensor<Self>, shape: Shape, key: Key, scale: f32) -> FloatTensor<Self>;

    fn count_flips(logits: FloatTensor<Self>, noise: FloatTensor<Self>) -> FloatTensor<Self>;
}

/// The first draws of `key` times `scale`, in row-major order, on the device of `like`.
pub fn normals<const D: usize>(
    key: Key,
    scale: f64,
    shape: [usize; D],
    like: &Tensor<2>,
) -> Tensor<D> {
    let like = like.clone().into_dispatch();
    Tensor::from_dispatch(Dispatch::normals(like, shape.into(), key, scale as f32))
}

/// For each trial of `noise`, the rows of `logits` whose top class it changes. Ties go to the
/// lowest index. `method/fsfp.rs` tests this against Algorithm 1.
pub fn count_flips(logits: Tensor<2>, noise: Tensor<3>) -> Tensor<1> {
    Tensor::from_dispatch(Dispatch::count_flips(logits.into_dispatch(), noise.into_dispatch()))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::test_device::{device, values};

    #[test]
    fn the_device_draws_what_the_host_draws() {
        let like = Tensor::zeros([1, 1], &device());
        for step in [0, 1, u64::MAX] {
            let key = Key::of_seed(7).derive(5).derive(step);
            let drawn = values(normals(key, 0.5, [19, 37, 101], &like) * 2.0);
            assert_abs_diff_eq!(drawn[..], key.normals(19 * 37 * 101)[..], epsilon = 1e-4);
        }
    }
}
