//! Holds a layer's twins, on the test device, against burn's own operations on the CPU.

use burn::tensor::Device;

use crate::conv_kernel::ConvKernel;
use crate::layer::{ConvBn, Geometry, Stages};
use crate::passes::Weights;
pub(crate) use crate::reference::random;
use crate::reference::{Case, Given, Parts, relative_error};
use crate::test_device::{device, values};

/// Odd sizes, a batch of one, and sizes that span several tiles, bands and parts.
pub(crate) const SHAPES: [[usize; 4]; 6] =
    [[1, 4, 4, 2], [1, 7, 5, 3], [1, 5, 10, 8], [17, 32, 32, 4], [37, 4, 4, 33], [3, 9, 9, 160]];
/// Size, stride and output channels.
pub(crate) const KERNELS: [[usize; 3]; 6] =
    [[3, 1, 5], [3, 1, 128], [3, 2, 20], [1, 1, 7], [1, 2, 1], [7, 2, 4]];

/// Each part must agree to within `tolerance` times its largest value.
pub(crate) fn assert_close(
    twin: &[Vec<f32>],
    plain: &[Vec<f32>],
    tolerance: f32,
    case: impl std::fmt::Debug,
) {
    assert_eq!(twin.len(), plain.len(), "{case:?}");
    for (part, (twin, plain)) in twin.iter().zip(plain).enumerate() {
        let error = relative_error(twin, plain);
        assert!(error <= tolerance, "part {part} is off by {error} in {case:?}");
    }
}

fn case([batch, height, width, inputs]: [usize; 4], [size, stride, outputs]: [usize; 3]) -> Case {
    Case::new(batch, Geometry { height, width, inputs, outputs, size, stride })
}

fn is_wgsl() -> bool {
    std::env::var("FLATLAB_TEST_DEVICE").is_ok_and(|name| name.ends_with("wgsl"))
}

/// Through WGSL there are no matrix units, though the adapter lists them.
fn offered(half: bool) -> Vec<ConvKernel> {
    let mut kernels = ConvKernel::offered(&device(), half);
    kernels.retain(|kernel| kernel.fragment.is_none() || !is_wgsl());
    kernels
}

/// By the first kernel with NVIDIA's and AMD's fragment, if there is one.
fn twin(case: &Case) -> Parts {
    let half = case.layer.half;
    let usual = offered(half).into_iter().find(|kernel| kernel.fragment == Some([16; 3]));
    case.twin(usual.unwrap_or(ConvKernel::selected(&device(), half)), &device()).unwrap()
}

fn assert_agrees(case: Case, tolerance: f32) {
    assert_close(&twin(&case), &case.plain().unwrap(), tolerance, case);
}

/// On an adapter, where each size compiles kernels of its own: each shape and each kernel once.
fn sizes() -> impl Iterator<Item = Case> {
    let all =
        (0..SHAPES.len()).flat_map(|shape| (0..KERNELS.len()).map(move |kernel| (shape, kernel)));
    let is_chosen = |&(shape, kernel): &(usize, usize)| {
        device() == Device::flex() || kernel == [3, 5, 2, 0, 4, 1][shape]
    };
    all.filter(is_chosen).map(|(shape, kernel)| case(SHAPES[shape], KERNELS[kernel]))
}

/// Otherwise the tests below could pass without having run what they are meant to.
#[test]
fn the_software_adapter_has_nvidias_fragment_except_through_wgsl() {
    if !std::env::var("FLATLAB_TEST_DEVICE").is_ok_and(|name| name.starts_with("software")) {
        return;
    }
    let mut kernels = ConvKernel::offered(&device(), true).into_iter();
    let kernel = kernels.find(|kernel| kernel.fragment == Some([16; 3])).unwrap();
    let size = case(SHAPES[2], KERNELS[2]).layer.geometry;
    assert_eq!(crate::trial::verify(kernel, [size], true, &device()).is_err(), is_wgsl());
}

#[test]
fn a_layer_and_its_gradients_agree_with_burns_at_every_size() {
    sizes().for_each(|case| assert_agrees(case, 1e-4));
}

#[test]
fn so_they_do_to_f16s_precision_with_f16_factors() {
    for mut case in sizes() {
        case.layer.training = false;
        let exact = twin(&case);
        case.layer.half = true;
        assert_agrees(case, 3e-3);
        assert!(twin(&case)[0] != exact[0], "nothing was rounded in {case:?}");
    }
}

#[test]
fn so_they_do_with_a_shortcut_relu_or_constant_moments() {
    for (shape, kernel) in [(SHAPES[2], KERNELS[2]), (SHAPES[3], KERNELS[0])] {
        for bits in 0..8 {
            let mut case = case(shape, kernel);
            [case.has_shortcut, case.layer.relu, case.layer.training] =
                [1, 2, 4].map(|bit| bits & bit > 0);
            assert_agrees(case, 1e-4);
            if !case.layer.training {
                let Given { input, shortcut, weights, moments, .. } = case.given(&device());
                let weights = Weights::new(weights, [case.layer], false);
                let inferred = values(case.layer.infer(input, shortcut, &weights, moments));
                assert_close(&[inferred], &case.plain().unwrap()[..1], 1e-4, case);
            }
        }
    }
}

#[test]
fn so_they_do_without_the_convolution_or_without_the_norm() {
    for stages in [Stages::Conv, Stages::ConvBias, Stages::Norm] {
        // The second has several tasks and bands, and channels that fill no vector.
        for (shape, kernel) in [(SHAPES[2], KERNELS[2]), ([70, 1, 65, 33], KERNELS[3])] {
            for bits in 0..8 {
                let mut case =
                    case(shape, if stages.convolves() { kernel } else { [1, 1, shape[3]] });
                [case.has_shortcut, case.layer.half, case.layer.training] =
                    [1, 2, 4].map(|bit| bits & bit > 0);
                // Rounding to f16 would open other ReLUs.
                (case.layer.stages, case.layer.relu) =
                    (stages, stages.normalises() && bits & 2 == 0);
                assert_agrees(case, if case.layer.half { 3e-3 } else { 1e-4 });
            }
        }
    }
}

#[test]
fn so_they_do_where_a_small_map_has_its_sums_split() {
    for (half, tolerance) in [(false, 1e-4), (true, 3e-3)] {
        let mut case = Case { has_shortcut: true, ..case([5, 4, 3, 232], [3, 1, 240]) };
        case.layer.half = half;
        assert_agrees(case, tolerance);
    }
}

fn assert_kernels_agree(
    is_tried: impl Fn(&ConvKernel) -> bool,
    shape: [usize; 4],
    kernel: [usize; 3],
) {
    let mut case = Case { has_shortcut: true, ..case(shape, kernel) };
    let plain = case.plain().unwrap();
    case.layer.half = true;
    for kernel in offered(true).into_iter().filter(is_tried) {
        assert_close(&case.twin(kernel, &device()).unwrap(), &plain, 3e-3, (kernel, case));
    }
}

/// Channels and pixels enough for a whole tile of the largest kind, and a part of a second.
const WIDE: ([usize; 4], [usize; 3]) = ([2, 9, 8, 136], [3, 1, 136]);

#[test]
fn so_they_do_in_every_tile_that_nvidias_and_amds_cards_use() {
    assert_kernels_agree(|kernel| kernel.fragment.is_none_or(|it| it == [16; 3]), WIDE.0, WIDE.1);
}

#[test]
#[ignore = "takes minutes on a software adapter"]
fn so_they_do_by_every_kernel_at_every_kind_of_size() {
    let others =
        [([3, 15, 15, 72], [3, 2, 136]), ([3, 8, 8, 20], [1, 2, 12]), ([2, 9, 9, 3], [3, 1, 64])];
    for (shape, kernel) in [WIDE].into_iter().chain(others) {
        assert_kernels_agree(|_| true, shape, kernel);
    }
}

#[test]
fn layers_that_are_packed_together_each_find_their_own_kernel() {
    let first = case(SHAPES[2], KERNELS[2]);
    let Given { input, weights, moments, .. } = first.given(&device());
    // Another layer over the same weights, whose length is no whole number of blocks.
    let geometry = Geometry { inputs: 1, outputs: 29, size: 7, ..first.layer.geometry };
    let others = [0, 1, 2].map(|kernel| ConvBn { geometry, kernel, ..first.layer });
    let weights = Weights::new(weights, [others[0], others[1], first.layer, others[2]], false);
    let (output, ..) = first.layer.forward(input, None, &weights, moments);
    assert_close(&[values(output)], &first.plain().unwrap()[..1], 1e-4, first);
}

#[test]
fn a_gradient_past_f16s_range_leaves_the_flat_gradient_not_finite() {
    let mut case = case(SHAPES[2], KERNELS[2]);
    (case.layer.half, case.layer.training) = (true, false);
    for (scale, overflows) in [(1.0, false), (1e5, true)] {
        let Given { input, weights, moments, grad_output, .. } = case.given(&device());
        let (zeros, weights) = (weights.zeros_like(), Weights::new(weights, [case.layer], true));
        let (_, saved, moments) = case.layer.forward(input, None, &weights, moments);
        let needs_grad = crate::passes::NeedsGrad { input: false, shortcut: false };
        let gradients = (grad_output * scale, None);
        let (gradient, _) = saved.backward((&weights, &moments), gradients, zeros, needs_grad);
        assert_eq!(values(gradient).iter().any(|value| !value.is_finite()), overflows);
    }
}

#[test]
fn a_mean_far_from_zero_leaves_the_variance_its_digits() {
    let case = Case { offset: 100.0, ..case(SHAPES[3], KERNELS[3]) };
    assert_close(&twin(&case)[..3], &case.plain().unwrap()[..3], 1e-4, case);
}
