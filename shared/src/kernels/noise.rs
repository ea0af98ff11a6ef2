//! Normal draws made on the device, the same on every device up to rounding.

use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{Backend, Dispatch, Flex, backend_extension};
use burn::tensor::{Shape, Tensor, TensorData};

use crate::random::Stream;

#[backend_extension(Flex, Cube: cfg(feature = "gpu"))]
pub(super) trait Noise: Backend {
    /// `beside` only names the device.
    fn normals(beside: FloatTensor<Self>, shape: Shape, stream: Stream) -> FloatTensor<Self>;
}

impl Noise for Flex {
    fn normals(_beside: FlexTensor, shape: Shape, stream: Stream) -> FlexTensor {
        FlexTensor::from_data(TensorData::new(stream.normals(shape.num_elements()), shape))
    }
}

/// The first draws of `stream`, in row-major order, on the device of `beside`.
pub(crate) fn normals<const D: usize>(
    stream: Stream,
    shape: [usize; D],
    beside: &Tensor<2>,
) -> Tensor<D> {
    let beside = beside.clone().into_dispatch();
    Tensor::from_dispatch(Dispatch::normals(beside, shape.into(), stream))
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::random::Purpose;
    use crate::test_device::{device, values};

    #[test]
    fn the_device_draws_what_the_host_draws() {
        let beside = Tensor::zeros([1, 1], &device());
        for step in [0, 1, u64::MAX] {
            let stream = Stream::new(7, Purpose::ProbeNoise, step);
            let drawn = values(normals(stream, [3, 37, 101], &beside));
            assert_abs_diff_eq!(drawn[..], stream.normals(3 * 37 * 101)[..], epsilon = 1e-4);
        }
    }
}
