//! What the tests of a twin against its plain version share.

use burn::tensor::{Device, FloatDType, Tensor};

use crate::random::{Purpose, Stream};
use crate::test_device::values;
use crate::transfer::upload;

/// Odd sizes, a batch of one, and sizes that span several tiles, lines and blocks.
pub(super) const SHAPES: [[usize; 4]; 5] =
    [[1, 4, 4, 1], [1, 7, 5, 3], [17, 32, 32, 4], [37, 4, 4, 33], [5, 9, 9, 300]];

pub(super) fn random<const D: usize>(seed: u64, shape: [usize; D], device: &Device) -> Tensor<D> {
    let draws = Stream::new(seed, Purpose::ProbeNoise, 0).normals(shape.iter().product());
    upload(&draws, device).reshape(shape)
}

/// The output of `layer`, then the gradient of a random weighting of it for each input.
pub(super) fn results<const N: usize>(
    inputs: &[Tensor<4>; N],
    layer: impl Fn([Tensor<4>; N]) -> Tensor<4>,
) -> Vec<Vec<f32>> {
    let inputs = inputs.clone().map(|input| input.autodiff().require_grad());
    let output = layer(inputs.clone()).cast(FloatDType::F32);
    let gradients = (output.clone() * random(99, output.dims(), &output.device())).sum().backward();
    let gradients = inputs.iter().filter_map(|input| input.grad(&gradients));
    [output].into_iter().chain(gradients).map(values).collect()
}

/// Each part must agree to within `tolerance` times its largest value.
pub(super) fn assert_close(
    twin: &[Vec<f32>],
    plain: &[Vec<f32>],
    tolerance: f32,
    case: impl std::fmt::Debug,
) {
    assert_eq!(twin.len(), plain.len(), "{case:?}");
    for (part, (twin, plain)) in twin.iter().zip(plain).enumerate() {
        assert_eq!(twin.len(), plain.len(), "{case:?}");
        let largest = plain.iter().fold(0f32, |largest, it| largest.max(it.abs()));
        let close = twin.iter().zip(plain).all(|(a, b)| (a - b).abs() <= tolerance * largest);
        assert!(close, "part {part} of {case:?}");
    }
}
