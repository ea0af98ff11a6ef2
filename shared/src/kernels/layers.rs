//! A ResNet's two layers. Each has a plain version in burn's own operations, which GPUs run and
//! fuse, and a twin for the CPU, where burn's batch norm keeps to one core.

use burn::backend::{Dispatch, DispatchDevice};
use burn::tensor::activation::relu;
use burn::tensor::module::{batch_norm, batch_norm_train, conv2d};
use burn::tensor::ops::ConvOptions;
use burn::tensor::{DType, Tensor};

use super::cpu::{Layers, Shortcut};

pub(super) const NORM_EPSILON: f64 = 1e-5;
const TO_CHANNELS_FIRST: [usize; 4] = [0, 3, 1, 2];
const TO_CHANNELS_LAST: [usize; 4] = [0, 2, 3, 1];

fn has_twin(input: &Tensor<4>) -> bool {
    let device = input.device().without_autodiff();
    input.dtype() == DType::F32 && matches!(device.as_dispatch(), DispatchDevice::Flex(_))
}

/// Convolves with a square `kernel` in PyTorch's layout, padded by half its size.
pub(crate) fn convolve(input: Tensor<4>, kernel: Tensor<4>, stride: usize) -> Tensor<4> {
    if !has_twin(&input) {
        return convolve_plainly(input, kernel, stride);
    }
    Tensor::from_dispatch(Dispatch::convolve(input.into_dispatch(), kernel.into_dispatch(), stride))
}

fn convolve_plainly(input: Tensor<4>, kernel: Tensor<4>, stride: usize) -> Tensor<4> {
    let options = ConvOptions::new([stride; 2], [kernel.dims()[2] / 2; 2], [1; 2], 1);
    conv2d(input.permute(TO_CHANNELS_FIRST), kernel, None, options).permute(TO_CHANNELS_LAST)
}

/// Each channel's mean and variance.
pub(crate) type Moments = [Tensor<1>; 2];

/// Batch norm, then a sum with the shortcut if there is one, then ReLU if asked for.
#[derive(Clone)]
pub(crate) struct NormLayer {
    pub(crate) weight: Tensor<1>,
    pub(crate) bias: Tensor<1>,
    pub(crate) shortcut: Option<Tensor<4>>,
    pub(crate) rectify: bool,
}

impl NormLayer {
    /// Normalises by the input's own moments, and returns them too. The variance is the biased one.
    pub(crate) fn by_batch(self, input: Tensor<4>) -> (Tensor<4>, Moments) {
        if !has_twin(&input) {
            return self.by_batch_plainly(input);
        }
        let (mean, variance) = Dispatch::moments(input.clone().without_autodiff().into_dispatch());
        let moments = [mean, variance].map(Tensor::from_dispatch);
        (self.twin(input, moments.clone()), moments)
    }

    /// Normalises by the given moments.
    pub(crate) fn by_moments(self, input: Tensor<4>, moments: Moments) -> Tensor<4> {
        // The twin's gradient holds only for the batch's own moments.
        if has_twin(&input) && !input.is_autodiff() {
            self.twin(input, moments)
        } else {
            self.by_moments_plainly(input, moments)
        }
    }

    fn twin(self, input: Tensor<4>, [mean, variance]: Moments) -> Tensor<4> {
        Tensor::from_dispatch(Dispatch::normalise(
            input.into_dispatch(),
            self.weight.into_dispatch(),
            self.bias.into_dispatch(),
            mean.into_dispatch(),
            variance.into_dispatch(),
            Shortcut::of(self.shortcut.map(Tensor::into_dispatch)),
            self.rectify,
        ))
    }

    fn by_batch_plainly(self, input: Tensor<4>) -> (Tensor<4>, Moments) {
        let (input, weight, bias) =
            (input.permute(TO_CHANNELS_FIRST), self.weight.clone(), self.bias.clone());
        let batch = batch_norm_train(input, weight, bias, NORM_EPSILON);
        (self.finish(batch.output), [batch.mean, batch.variance].map(Tensor::without_autodiff))
    }

    fn by_moments_plainly(self, input: Tensor<4>, [mean, variance]: Moments) -> Tensor<4> {
        let (input, weight, bias) =
            (input.permute(TO_CHANNELS_FIRST), self.weight.clone(), self.bias.clone());
        self.finish(batch_norm(input, weight, bias, mean, variance, NORM_EPSILON))
    }

    fn finish(self, normalised: Tensor<4>) -> Tensor<4> {
        let sum = self.shortcut.into_iter().fold(normalised.permute(TO_CHANNELS_LAST), Tensor::add);
        if self.rectify { relu(sum) } else { sum }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;
    use crate::random::{Purpose, Stream};
    use crate::test_device::values;
    use crate::transfer::upload;

    fn random<const D: usize>(seed: u64, shape: [usize; D]) -> Tensor<D> {
        let draws = Stream::new(seed, Purpose::ProbeNoise, 0).normals(shape.iter().product());
        upload(&draws, &Device::flex()).reshape(shape)
    }

    /// The output of `layer`, then the gradient of a random weighting of it for each input.
    fn results<const N: usize>(
        inputs: &[Tensor<4>; N],
        layer: impl Fn([Tensor<4>; N]) -> Tensor<4>,
    ) -> Vec<Vec<f32>> {
        let inputs = inputs.clone().map(|input| input.autodiff().require_grad());
        let output = layer(inputs.clone());
        let gradients = (output.clone() * random(99, output.dims())).sum().backward();
        let gradients = inputs.iter().filter_map(|input| input.grad(&gradients));
        [output].into_iter().chain(gradients).map(values).collect()
    }

    fn assert_close(twin: &[Vec<f32>], plain: &[Vec<f32>], case: impl std::fmt::Debug) {
        assert_eq!(twin.len(), plain.len(), "{case:?}");
        for (part, (twin, plain)) in twin.iter().zip(plain).enumerate() {
            assert_eq!(twin.len(), plain.len(), "{case:?}");
            let largest = plain.iter().fold(0f32, |largest, it| largest.max(it.abs()));
            let close = twin.iter().zip(plain).all(|(a, b)| (a - b).abs() <= 1e-4 * largest);
            assert!(close, "part {part} of {case:?}");
        }
    }

    const SHAPES: [[usize; 4]; 5] =
        [[1, 4, 4, 1], [1, 7, 5, 3], [3, 32, 32, 16], [37, 4, 4, 33], [5, 9, 9, 300]];

    #[test]
    fn the_cpu_convolution_and_its_gradients_agree_with_burns() {
        for shape in SHAPES {
            for (size, stride, outputs) in [(3, 1, 5), (3, 2, 18), (1, 1, 7), (1, 2, 1)] {
                let inputs = [random(0, shape), random(1, [outputs, shape[3], size, size])];
                let twin = results(&inputs, |[input, kernel]| convolve(input, kernel, stride));
                let plain =
                    results(&inputs, |[input, kernel]| convolve_plainly(input, kernel, stride));
                assert_close(&twin, &plain, (shape, size, stride));
            }
        }
    }

    #[test]
    fn the_cpu_norm_its_moments_and_its_gradients_agree_with_burns() {
        for shape in SHAPES {
            for (adds, rectify) in [(false, false), (false, true), (true, true)] {
                let per_channel = |seed| random(seed, [1, 1, 1, shape[3]]);
                // A mean far from zero catches a variance that is taken as a difference of squares.
                let inputs =
                    [random(0, shape) + 20.0, per_channel(1), per_channel(2), random(3, shape)];
                let layer = |[_, weight, bias, shortcut]: [Tensor<4>; 4]| NormLayer {
                    weight: weight.flatten(0, 3),
                    bias: bias.flatten(0, 3),
                    shortcut: adds.then_some(shortcut),
                    rectify,
                };
                let [twin, plain] =
                    [NormLayer::by_batch, NormLayer::by_batch_plainly].map(|by_batch| {
                        let mut found = results(&inputs, |inputs| {
                            by_batch(layer(inputs.clone()), inputs[0].clone()).0
                        });
                        found.extend(
                            by_batch(layer(inputs.clone()), inputs[0].clone()).1.map(values),
                        );
                        found
                    });
                assert_close(&twin, &plain, (shape, adds, rectify));

                let moments =
                    [per_channel(4) + 20.0, per_channel(5).abs()].map(|it| it.flatten(0, 3));
                let [twin, plain] =
                    [NormLayer::by_moments, NormLayer::by_moments_plainly].map(|by_moments| {
                        [values(by_moments(
                            layer(inputs.clone()),
                            inputs[0].clone(),
                            moments.clone(),
                        ))]
                    });
                assert_close(&twin, &plain, (shape, adds, rectify));
            }
        }
    }
}
