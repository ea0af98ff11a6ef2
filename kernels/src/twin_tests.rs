//! Holds a layer's twins, on the test device, against burn's own operations on the CPU.

use burn::tensor::activation::relu;
use burn::tensor::module::{batch_norm, batch_norm_train, conv2d};
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Tensor};

use super::layer::{ConvBn, Geometry, NORM_EPSILON};
use super::layer::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST};
use super::passes::{Moments, NeedsGrad};
use crate::counter::Key;
use crate::test_device::{device, values};
use crate::transfer::upload;

/// Odd sizes, a batch of one, and sizes that span several tiles, bands and parts.
pub(crate) const SHAPES: [[usize; 4]; 6] =
    [[1, 4, 4, 2], [1, 7, 5, 3], [1, 5, 10, 8], [17, 32, 32, 4], [37, 4, 4, 33], [3, 9, 9, 160]];
/// Size, stride and output channels.
pub(crate) const KERNELS: [[usize; 3]; 6] =
    [[3, 1, 5], [3, 1, 128], [3, 2, 20], [1, 1, 7], [1, 2, 1], [7, 2, 4]];

pub(crate) fn random<const D: usize>(seed: u64, shape: [usize; D], device: &Device) -> Tensor<D> {
    let draws = Key::of_seed(seed).derive(5).derive(0).normals(shape.iter().product());
    upload(&draws, device).reshape(shape)
}

/// Each part must agree to within `tolerance` times its largest value.
pub(crate) fn assert_close(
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

#[derive(Clone, Copy, Debug)]
struct Case {
    batch: usize,
    layer: ConvBn,
    has_shortcut: bool,
    /// Added to the input.
    offset: f64,
}

struct Given {
    input: Tensor<4>,
    shortcut: Option<Tensor<4>>,
    weights: Tensor<1>,
    moments: Moments,
    grad_output: Tensor<4>,
    /// What other layers have added to the input's gradient.
    accumulated: Option<Tensor<4>>,
}

impl Case {
    /// Without a shortcut or ReLU. Other layers' values lie before this one's.
    fn new(
        [batch, height, width, inputs]: [usize; 4],
        [size, stride, outputs]: [usize; 3],
    ) -> Self {
        let geometry = Geometry { height, width, inputs, outputs, size, stride };
        let weight = 3 + geometry.kernel_length();
        let layer = ConvBn {
            geometry,
            kernel: 3,
            weight,
            bias: weight + outputs,
            channel: 5,
            training: true,
            relu: false,
            half: false,
        };
        Self { batch, layer, has_shortcut: false, offset: 0.0 }
    }

    fn given(&self, device: &Device) -> Given {
        let Geometry { height, width, inputs, outputs, .. } = self.layer.geometry;
        let (before, after) =
            ([self.batch, height, width, inputs], self.layer.geometry.output_shape(self.batch));
        Given {
            input: random(0, before, device) + self.offset,
            shortcut: self.has_shortcut.then(|| random(1, after, device)),
            weights: random(2, [self.layer.bias + outputs], device),
            moments: [random(3, [5 + outputs], device), random(4, [5 + outputs], device).abs()],
            grad_output: random(5, after, device),
            accumulated: self.has_shortcut.then(|| random(6, before, device) * 0.1),
        }
    }

    /// The output, the moments, then the gradients of the kernel, the norm, the input and the shortcut.
    fn parts(
        &self,
        output: Tensor<4>,
        moments: Moments,
        gradient: Tensor<1>,
        grad_inputs: Vec<Tensor<4>>,
    ) -> Vec<Vec<f32>> {
        let gradient = values(gradient);
        let (kernel, norm) = gradient.split_at(self.layer.weight);
        let parts = [values(output)].into_iter().chain(moments.map(values));
        parts
            .chain([kernel.to_vec(), norm.to_vec()])
            .chain(grad_inputs.into_iter().map(values))
            .collect()
    }

    fn twin(&self) -> Vec<Vec<f32>> {
        let Given { input, shortcut, weights, moments, grad_output, accumulated } =
            self.given(&device());
        let (output, saved, moments) = self.layer.forward(input, shortcut, &weights, moments);
        let needs_grad = NeedsGrad { input: true, shortcut: self.has_shortcut };
        let (gradient, grad_inputs) = saved.backward(
            (&weights, &moments),
            (grad_output, accumulated),
            weights.zeros_like(),
            needs_grad,
        );
        self.parts(output, moments, gradient, grad_inputs.into_iter().flatten().collect())
    }

    fn plain(&self) -> Vec<Vec<f32>> {
        let Given { input, shortcut, weights, mut moments, grad_output, accumulated } =
            self.given(&Device::flex());
        let (layer, Geometry { inputs, outputs, size, stride, .. }) =
            (self.layer, self.layer.geometry);
        let (input, weights) = (input.autodiff().require_grad(), weights.autodiff().require_grad());
        let shortcut = shortcut.map(|it| it.autodiff().require_grad());
        let kernel =
            weights.clone().slice(layer.kernel_range()).reshape([outputs, inputs, size, size]);
        let [weight, bias] =
            [layer.weight, layer.bias].map(|at| weights.clone().slice(layer.channels_from(at)));

        let options = ConvOptions::new([stride; 2], [size / 2; 2], [1; 2], 1);
        let convolved = conv2d(input.clone().permute(TO_CHANNELS_FIRST), kernel, None, options);
        let channels = layer.channels_from(layer.channel);
        let normalised = if layer.training {
            let count = (self.batch * layer.geometry.output_pixels()) as f64;
            let batch = batch_norm_train(convolved, weight, bias, NORM_EPSILON);
            for (all, own) in
                moments.iter_mut().zip([batch.mean, batch.variance * (count / (count - 1.0))])
            {
                *all = all.clone().slice_assign(channels.clone(), own.without_autodiff());
            }
            batch.output
        } else {
            let [mean, variance] =
                moments.clone().map(|all| all.slice(channels.clone()).autodiff());
            batch_norm(convolved, weight, bias, mean, variance, NORM_EPSILON)
        };
        let sum = shortcut.iter().cloned().fold(normalised.permute(TO_CHANNELS_LAST), Tensor::add);
        let output = if layer.relu { relu(sum) } else { sum };

        let gradients = (output.clone() * grad_output.autodiff()).sum().backward();
        let mut grad_inputs =
            vec![accumulated.into_iter().fold(input.grad(&gradients).unwrap(), Tensor::add)];
        grad_inputs.extend(shortcut.map(|it| it.grad(&gradients).unwrap()));
        self.parts(output, moments, weights.grad(&gradients).unwrap(), grad_inputs)
    }

    fn assert_agrees(self, tolerance: f32) {
        assert_close(&self.twin(), &self.plain(), tolerance, self);
    }
}

/// On a software adapter, where each size compiles kernels of its own: each shape and each kernel once.
fn sizes() -> impl Iterator<Item = Case> {
    let all =
        (0..SHAPES.len()).flat_map(|shape| (0..KERNELS.len()).map(move |kernel| (shape, kernel)));
    let is_chosen = |&(shape, kernel): &(usize, usize)| {
        device() == Device::flex() || kernel == [3, 5, 2, 0, 4, 1][shape]
    };
    all.filter(is_chosen).map(|(shape, kernel)| Case::new(SHAPES[shape], KERNELS[kernel]))
}

#[test]
fn a_layer_and_its_gradients_agree_with_burns_at_every_size() {
    sizes().for_each(|case| case.assert_agrees(1e-4));
}

#[test]
fn so_they_do_to_f16s_precision_with_f16_factors() {
    for mut case in sizes() {
        case.layer.training = false;
        let exact = case.twin();
        case.layer.half = true;
        case.assert_agrees(3e-3);
        assert!(case.twin()[0] != exact[0], "nothing was rounded in {case:?}");
    }
}

#[test]
fn so_they_do_with_a_shortcut_relu_or_constant_moments() {
    for (shape, kernel) in [(SHAPES[2], KERNELS[2]), (SHAPES[4], KERNELS[0])] {
        for bits in 0..8 {
            let mut case = Case::new(shape, kernel);
            [case.has_shortcut, case.layer.relu, case.layer.training] =
                [1, 2, 4].map(|bit| bits & bit > 0);
            case.assert_agrees(1e-4);
            if !case.layer.training {
                let Given { input, shortcut, weights, moments, .. } = case.given(&device());
                let inferred = values(case.layer.infer(input, shortcut, &weights, moments));
                assert_close(&[inferred], &case.plain()[..1], 1e-4, case);
            }
        }
    }
}

#[test]
fn a_mean_far_from_zero_leaves_the_variance_its_digits() {
    let case = Case { offset: 100.0, ..Case::new(SHAPES[3], KERNELS[3]) };
    assert_close(&case.twin()[..3], &case.plain()[..3], 1e-4, case);
}
