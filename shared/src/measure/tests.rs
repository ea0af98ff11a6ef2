//! Closed forms and invariances of a network's measures. `tests/pytorch` holds the same measures against PyTorch's.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use flatlab_kernels::image::IMAGE_BYTES;
use flatlab_kernels::test_device::device;
use pollster::block_on;

use super::vector::l2_norm;
use super::*;
use crate::data::{DeviceImages, Images, Normalisation};
use crate::network::{Architecture, Model};
use crate::random::{Purpose, Stream};

fn images() -> DeviceImages {
    let draws = Stream::new(0, Purpose::ProbeNoise, 0).normals(6 * IMAGE_BYTES);
    let pixels = draws.iter().map(|it| (128.0 + 50.0 * it) as u8).collect();
    let images = Images::new(pixels, vec![0, 1, 2, 0, 1, 2], 3).unwrap();
    DeviceImages::new(images.clone(), &Normalisation::of(&images), &device())
}

fn model() -> Model {
    let mut model = Model::initial(Architecture::new("resnet8".parse().unwrap(), 2, 3).unwrap(), 1);
    // So that no bias is zero.
    model.weights =
        vector::add_scaled(&model.weights, 0.05, &vector::weight_noise(9, 0, model.weights.len()));
    model
}

fn take(model: &Model, measure: &str, settings: &Settings) -> Outcome {
    let images = images();
    let landscape = block_on(Landscape::new(model, &images, &|_| {})).unwrap();
    block_on(measure.parse::<Measure>().unwrap().take(&landscape, settings)).unwrap()
}

#[test]
fn a_network_that_is_only_a_bias_has_the_hessian_of_the_softmax() {
    let mut model = model();
    model.weights.fill(0.0);
    // diag(p) − ppᵀ at p = ⅓ has eigenvalues ⅓, ⅓ and 0; every other second derivative is 0.
    let settings = Settings { samples: 40, ..Settings::default() };
    let Outcome::Curvature(found) = take(&model, "hessian", &settings) else { panic!() };
    assert!(found.converged);
    assert_abs_diff_eq!(found.top_eigenvalue, 1.0 / 3.0, epsilon = 1e-3);
    assert_abs_diff_eq!(found.least_eigenvalue, 0.0, epsilon = 1e-3);
    assert_abs_diff_eq!(found.trace, 2.0 / 3.0, epsilon = 4.0 * found.trace_error.unwrap());
    // A tensor that is zero is not perturbed.
    assert_eq!(take(&model, "normalized", &settings).figures("")[0].1, Some(0.0));
}

#[test]
fn for_a_small_radius_adaptive_sharpness_is_its_first_order_term() {
    let (model, images) = (model(), images());
    let landscape = block_on(Landscape::new(&model, &images, &|_| {})).unwrap();
    let (_, gradient) = block_on(landscape.gradient_at(&model.weights)).unwrap();
    let first_order: f32 = gradient.iter().zip(&model.weights).map(|(g, w)| (g * w).abs()).sum();
    let found = take(&model, "adaptive", &Settings { radius: 1e-3, ..Settings::default() });
    assert_relative_eq!(
        found.figures("")[0].1.unwrap(),
        1e-3 * f64::from(first_order),
        max_relative = 0.03
    );
}

#[test]
fn rescaling_moves_only_the_measures_that_are_not_invariant() {
    let settings = Settings { samples: 8, ..Settings::default() };
    let models = [Rescaling::PerLayer(1.0), Rescaling::PerLayer(30.0), Rescaling::PerNeuron(30.0)]
        .map(|rescaling| rescaling.apply(&model(), 0).unwrap());
    for (measure, expected) in [
        ("flips", [false, false]),
        ("absolute", [true, true]),
        ("normalized", [false, true]),
        ("adaptive", [false, false]),
    ] {
        let [plain, layer, neuron] = models
            .each_ref()
            .map(|it| take(it, measure, &settings).figures("").pop().unwrap().1.unwrap());
        assert_eq!(
            [layer, neuron].map(|it| (it / plain - 1.0).abs() > 0.02),
            expected,
            "{measure}"
        );
    }
}

#[test]
fn a_direction_has_the_norm_of_each_filter_and_leaves_the_rest() {
    let (model, images) = (model(), images());
    let landscape = block_on(Landscape::new(&model, &images, &|_| {})).unwrap();
    let direction = Model { weights: slice::direction(&landscape, 0, 0), ..model.clone() };
    let [direction, weights] = [direction, model.clone()].map(|it| it.to_state_dict());
    for (name, size) in
        [("conv1.weight", 27), ("layer3.0.downsample.0.weight", 4), ("fc.weight", 8)]
    {
        for (a, b) in direction[name].values.chunks(size).zip(weights[name].values.chunks(size)) {
            assert_relative_eq!(l2_norm(a), l2_norm(b), max_relative = 1e-5);
        }
    }
    assert!(["bn1.weight", "fc.bias"].iter().all(|&name| l2_norm(&direction[name].values) == 0.0));
}

#[test]
fn far_points_overflow_and_the_rest_are_kept() {
    let settings =
        Settings { points: 3, span: 1e12, radius: 1e12, samples: 2, ..Settings::default() };
    let Outcome::Slice(surface) = take(&model(), "surface", &settings) else { panic!() };
    assert_eq!(surface.offsets, [-1e12, 0.0, 1e12]);
    assert!(surface.losses[4].is_some() && surface.losses.contains(&None));
    let Outcome::Sharpness(sharpness) = take(&model(), "absolute", &settings) else { panic!() };
    assert_eq!(sharpness.value, None);
}

#[test]
fn no_measure_reports_more_work_than_its_cost() {
    let (model, images, done) = (model(), images(), std::cell::Cell::new(0));
    let progress = |work: usize| done.set(done.get() + work);
    let landscape =
        block_on(Landscape::new(&model, &images, &progress)).unwrap().towards(&model).unwrap();
    let settings = Settings { samples: 2, iterations: 2, points: 3, ..Settings::default() };
    for measure in Measure::all() {
        done.set(0);
        block_on(measure.take(&landscape, &settings)).unwrap();
        assert_eq!(done.get(), 6 * measure.cost(&settings), "{}", measure.name);
    }
}
