//! A network that is mostly custom layers, written as a new one would be, and the graphs of the rest.

use approx::assert_abs_diff_eq;
use burn::tensor::Tensor;
use burn::tensor::activation::gelu;
use burn::tensor::module::{conv2d, layer_norm};
use burn::tensor::ops::ConvOptions;
use flatlab_kernels::layer::{TO_CHANNELS_FIRST, TO_CHANNELS_LAST};
use flatlab_kernels::test_device::{device, values};
use flatlab_kernels::transfer::upload;

use super::*;
use crate::random::{Purpose, Stream};
use crate::recipe::Precision;

/// A pre-activation block, then the feed-forward block of a transformer.
struct Hybrid;

impl Network for Hybrid {
    fn name(&self, [blocks, expansion]: Size) -> String {
        format!("hybrid{blocks}-{expansion}")
    }

    fn usual_width(&self, _: Size) -> usize {
        4
    }

    fn input(&self, _: usize) -> Shape {
        [4, 4, 3]
    }

    fn forward(&self, layers: &Layers, x: Features, spec: &Spec) -> Features {
        let [blocks, expansion] = spec.size;
        let x = norm(&layers.scope("ln"), x);
        let mut x = layers.conv_bn("conv1", "bn1", x, spec.width, 3, 1);
        for block in 0..blocks {
            let layers = &layers.scope(format!("blocks.{block}"));
            x = conv(&layers.scope("conv"), layers.batch_norm("bn", x.clone()).relu()) + x;
            let y =
                layers.linear("up", norm(&layers.scope("ln"), x.clone()), expansion * spec.width);
            let y = layers.custom(y.clone(), [], y.shape(), |y, []| gelu(y));
            x = layers.linear("down", y, spec.width) + x;
        }
        let x = x.max_pool(2, 0).rearrange([1, 2, spec.width], |x| x.narrow(1, 0, 1));
        layers.linear("fc", x.global_average_pool(), spec.classes)
    }
}

fn conv(layers: &Layers, x: Features) -> Features {
    let (shape, kernel) = (x.shape(), [x.channels(), x.channels(), 3, 3]);
    let weight = ("weight", &kernel[..], Init::kaiming_normal(9 * x.channels()));
    layers.custom(x, [weight], shape, move |x, [weight]| {
        let options = ConvOptions::new([1; 2], [1; 2], [1; 2], 1);
        conv2d(x.permute(TO_CHANNELS_FIRST), weight.reshape(kernel), None, options)
            .permute(TO_CHANNELS_LAST)
    })
}

fn norm(layers: &Layers, x: Features) -> Features {
    let (shape, channels) = (x.shape(), &[x.channels()][..]);
    let parameters =
        [("weight", channels, Init::Constant(1.0)), ("bias", channels, Init::Constant(0.0))];
    layers.custom(x, parameters, shape, |x, [weight, bias]| layer_norm(x, weight, Some(bias), 1e-5))
}

fn normals(number: u64, count: usize) -> Vec<f32> {
    Stream::new(0, Purpose::WeightNoise, number).normals(count)
}

fn hybrid() -> (Model, Tensor<4>) {
    let architecture = Architecture::new(Family::new(&Hybrid, [2, 3]), 4, 3).unwrap();
    (Model::initial(architecture, 0), upload(&normals(0, 240), &device()).reshape([5, 4, 4, 3]))
}

#[test]
fn the_gradient_of_custom_layers_is_that_of_finite_differences() {
    let (model, images) = hybrid();
    let (graph, running) = (model.architecture.graph(), Statistics::of(&model, &device()));
    // The loss is a fixed combination of the logits.
    let grad_logits = upload(&normals(1, 15), &device()).reshape([5, 3]);
    for training in [false, true] {
        let track = |weights: &[f32], masking: Masking<'_>| {
            let (weights, seen) = (upload(weights, &device()), &mut None);
            let norm = if training { Norm::Batch(seen) } else { Norm::Running(&running) };
            graph.track(&weights, norm, masking, Precision::F32, images.clone())
        };
        let mut masks = ActivationMasks::default();
        let free = track(&model.weights, Masking::Record(&mut masks));
        let frozen = track(&model.weights, Masking::Frozen(&masks));
        let gradients = [free, frozen].map(|pass| values(pass.backward(grad_logits.clone())));
        for Slot { name, range, .. } in &graph.parameters {
            let direction = normals(2, range.len());
            let loss = |step: f32| -> f32 {
                let mut weights = model.weights.clone();
                weights[range.clone()].iter_mut().zip(&direction).for_each(|(w, d)| *w += step * d);
                let logits = track(&weights, Masking::Frozen(&masks)).logits();
                values(logits * grad_logits.clone()).iter().sum()
            };
            let expected = (loss(1e-3) - loss(-1e-3)) / 2e-3;
            for gradient in &gradients {
                let terms = gradient[range.clone()].iter().zip(&direction);
                let found: f32 = terms.map(|(g, d)| g * d).sum();
                let is_close = (found - expected).abs() < 2e-3 * (1.0 + expected.abs());
                assert!(is_close, "{name}, training {training}: {found} for {expected}");
            }
        }
    }
}

#[test]
fn a_batch_norm_on_its_own_reports_the_mean_and_the_unbiased_variance() {
    let graph = layers::trace([1, 2, 1], |layers, x| layers.batch_norm("bn", x));
    let images = upload(&[1.0, 2.0, 3.0, 6.0], &device()).reshape([2, 1, 2, 1]);
    let (weights, mut seen) = (upload(&[1.0, 0.0], &device()), None);
    graph.forward(&weights, Norm::Batch(&mut seen), Masking::Free, Precision::F32, images);
    let Statistics { means, variances } = seen.unwrap();
    assert_abs_diff_eq!(values(means)[0], 3.0, epsilon = 1e-6);
    assert_abs_diff_eq!(values(variances)[0], 14.0 / 3.0, epsilon = 1e-5);
}

#[test]
fn a_new_network_gets_its_name_and_its_state_dict_from_its_layers() {
    let (model, _) = hybrid();
    assert_eq!(model.architecture.to_string(), "hybrid2-3 of width 4");
    let tensors = model.to_state_dict();
    assert_eq!(tensors["blocks.1.conv.weight"].shape, [4, 4, 3, 3]);
    assert_eq!(tensors["blocks.1.up.weight"].shape, [12, 4]);
    assert_eq!(tensors["blocks.0.bn.running_var"].values, [1.0; 4]);
}

#[test]
fn every_sum_and_relu_runs_in_a_tuned_kernel() {
    for family in Family::all() {
        let nodes = Architecture::new(family, 3, 2).unwrap().graph().nodes;
        assert!(!nodes.iter().any(|node| matches!(node.op, Op::Add | Op::Relu)), "{family:?}");
    }
}

#[test]
fn a_convolution_that_is_read_twice_keeps_its_output_from_before_the_relu() {
    let graph = layers::trace([1, 1, 1], |layers, x| {
        let y = layers.conv_bn("conv", "bn", x, 1, 1, 1);
        y.clone().relu() + y
    });
    let one = |value: f32| upload(&[value], &device());
    let running = Statistics { means: one(0.0), variances: one(1.0) };
    let images = upload(&[-1.0, 2.0], &device()).reshape([2, 1, 1, 1]);
    let (weights, norm) = (upload(&[1.0, 1.0, 0.0], &device()), Norm::Running(&running));
    let output = graph.forward(&weights, norm, Masking::Free, Precision::F32, images);
    assert_abs_diff_eq!(values(output)[..], [-1.0, 4.0][..], epsilon = 1e-4);
}
