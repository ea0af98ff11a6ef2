//! Batch norm with what follows it in a ResNet. The plain version, in burn's own operations, is what
//! GPUs run and fuse. The CPU has a twin, because there burn's batch norm keeps to one core.

use burn::backend::Dispatch;
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use burn::tensor::module::{batch_norm, batch_norm_train};

use super::cpu::{Normalise, Options, Shortcut};
use super::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST, is_on_cpu};

pub(crate) const NORM_EPSILON: f64 = 1e-5;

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
        if !is_on_cpu(&input) {
            return self.by_batch_plainly(input);
        }
        let (mean, variance) = Dispatch::moments(input.clone().without_autodiff().into_dispatch());
        let moments = [mean, variance].map(Tensor::from_dispatch);
        (self.twin(input, moments.clone(), true), moments)
    }

    /// Normalises by the given moments.
    pub(crate) fn by_moments(self, input: Tensor<4>, moments: Moments) -> Tensor<4> {
        if is_on_cpu(&input) {
            self.twin(input, moments, false)
        } else {
            self.by_moments_plainly(input, moments)
        }
    }

    fn twin(self, input: Tensor<4>, [mean, variance]: Moments, own_moments: bool) -> Tensor<4> {
        Tensor::from_dispatch(Dispatch::normalise(
            input.into_dispatch(),
            self.weight.into_dispatch(),
            self.bias.into_dispatch(),
            mean.into_dispatch(),
            variance.into_dispatch(),
            Shortcut::of(self.shortcut.map(Tensor::into_dispatch)),
            Options { rectify: self.rectify, own_moments },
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
    use crate::kernels::twin_tests::{SHAPES, assert_close, random, results};
    use crate::test_device::values;

    #[test]
    fn the_cpu_norm_its_moments_and_its_gradients_agree_with_burns() {
        let random = |seed, shape| random(seed, shape, &Device::flex());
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
                assert_close(&twin, &plain, 1e-4, (shape, adds, rectify));

                let moments =
                    [per_channel(4) + 20.0, per_channel(5).abs()].map(|it| it.flatten(0, 3));
                let [twin, plain] =
                    [NormLayer::by_moments, NormLayer::by_moments_plainly].map(|by_moments| {
                        results(&inputs, |inputs| {
                            by_moments(layer(inputs.clone()), inputs[0].clone(), moments.clone())
                        })
                    });
                assert_close(&twin, &plain, 1e-4, (shape, adds, rectify));
            }
        }
    }
}
