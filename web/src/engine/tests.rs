use approx::{assert_abs_diff_eq, assert_relative_eq};
use flatlab_kernels::test_device::device;
use flatlab_shared::evaluation::Evaluation;
use flatlab_shared::probe::algorithm::{Noise, Probe};
use flatlab_shared::random::{Purpose, Stream};
use pollster::block_on;

use super::*;
use crate::lessons::points::Shape;
use crate::lessons::race::{Arrival, Leg, Standing};
use crate::lessons::surface::Minimum;
use crate::lessons::{self, boundary};

const FASHION: [&[u8]; 2] = [
    include_bytes!("../../../trainer/assets/fashion/train.png"),
    include_bytes!("../../../trainer/assets/fashion/test.png"),
];

fn answer(engine: &mut Engine, scene: &Scene, frame: u32, scale: f64) -> Result<Picture> {
    block_on(engine.answer(&Request { frame, ..Request::of(scene.clone(), scale) }, &[]))
}

fn fresh(scene: Scene, frame: u32, scale: f64) -> Result<Picture> {
    answer(&mut Engine::on_cpu(), &scene, frame, scale)
}

fn boundary(shape: Shape, lr: f64) -> Scene {
    Scene::Boundary(boundary::Scene { shape: Some(shape), drawn: vec![], lr, seed: 0 })
}

/// A fresh engine's answer, as from a worker that has not met this race.
fn leg(race: &Race, place: usize, from: Option<Standing>, strides: u32) -> Arrival {
    let scene = Scene::Race(Leg { race: race.clone(), place, from }.into());
    let request = Request { frame: strides, ..Request::of(scene, 0.0) };
    let reply = block_on(Engine::on_cpu().answer(&request, &FASHION.map(Vec::from)));
    let Ok(Picture::Race(arrival)) = reply else { panic!("{reply:?}") };
    arrival
}

fn moons(lr: f64, lambda: f64, rho: f64) -> Race {
    Race { shape: Some(Shape::Moons), lr, lambda, rho, label_noise: 0.1, seed: 4, seeds: 2 }
}

fn race(lr: f64, lambda: f64, rho: f64) -> lessons::race::Picture {
    let scene = moons(lr, lambda, rho);
    let runs = (0..6).map(|place| leg(&scene, place, None, 3).standing.run).collect();
    lessons::race::Picture { runs, ..leg(&scene, 0, None, 0).start }
}

#[test]
fn the_mlp_is_two_rectified_layers_and_a_linear_one() {
    let points = Shape::Rings.points(7, 0, 0);
    let inputs = mlp::on_device(&points, 3, &device());
    let model = block_on(mlp::trainer(&mlp::recipe(1, 0), &inputs).unwrap().model()).unwrap();
    let tensors = model.to_state_dict();
    let layer = |name: &str, input: Vec<f32>, floor: f32| -> Vec<f32> {
        let [weight, bias] = ["weight", "bias"].map(|it| &tensors[&format!("{name}.{it}")].values);
        let dot = |row: &[f32]| row.iter().zip(&input).map(|(w, x)| w * x).sum::<f32>();
        weight.chunks(input.len()).zip(bias).map(|(row, b)| (dot(row) + b).max(floor)).collect()
    };
    let expected = points.iter().flat_map(|point| {
        let first = layer("hidden1", point.at.map(|it| it * mlp::INPUT_SCALE).into(), 0.0);
        layer("fc", layer("hidden2", first, 0.0), f32::MIN)
    });
    let logits = block_on(Evaluation::new(&model, &inputs).finish()).unwrap();
    assert_abs_diff_eq!(logits.values(), &expected.collect::<Vec<_>>()[..], epsilon = 1e-5);
}

#[test]
fn the_mlp_learns_every_shape_and_its_decision_map_agrees_with_the_points() {
    for shape in [Shape::Spirals, Shape::Moons, Shape::Rings, Shape::Clusters] {
        let Ok(Picture::Boundary(picture)) = fresh(boundary(shape, 0.1), 30, 0.1) else { panic!() };
        let points = shape.points(240, 0, 0);
        let right = points.iter().filter(|point| {
            let shares = [1.0 + point.at[0], 1.0 - point.at[1]].map(|it| it / 2.0);
            picture.decision_map.at(shares).0 == point.class as usize
        });
        assert!(picture.accuracy > 0.85, "{shape:?}: {}", picture.accuracy);
        assert_abs_diff_eq!(right.count() as f64 / 240.0, picture.accuracy, epsilon = 0.01);
    }
}

#[test]
fn a_reply_depends_on_its_request_alone() {
    let (mut engine, scene) = (Engine::on_cpu(), boundary(Shape::Moons, 0.1));
    for (frame, scale) in [(1, 0.1), (3, 0.1), (3, 2.0), (2, 2.0)] {
        let reply = answer(&mut engine, &scene, frame, scale).unwrap();
        assert_eq!(reply, fresh(scene.clone(), frame, scale).unwrap());
    }
}

#[test]
fn rescaling_moves_absolute_sharpness_and_leaves_the_function() {
    let scene = Scene::Rescale(lessons::rescale::Scene { shape: Shape::Moons, seed: 0 });
    let Ok(Picture::Rescale(picture)) = fresh(scene, 0, 20.0) else { panic!() };
    let (rescaled, original) = (picture.measures, picture.sweep[5]);
    assert_eq!([rescaled.alpha, original.alpha], [20.0, 1.0]);
    assert!(rescaled.largest_logit_change < 1e-4);
    assert_relative_eq!(rescaled.r_flat, original.r_flat, max_relative = 1e-4);
    assert_relative_eq!(rescaled.normalized, original.normalized, max_relative = 1e-2);
    assert!(rescaled.absolute > 10.0 * original.absolute);
}

#[test]
fn the_batch_that_is_shown_is_the_one_that_the_next_step_trains_on() {
    // Step 12 opens an epoch, so that epoch's figures are then this step's alone.
    let scene = lessons::batch::Scene { noise: 0.3, lambda: 0.5, trained: 12, seed: 1 };
    let mut session = batch::Session::new(&scene, &device()).unwrap();
    let shown = block_on(session.picture()).unwrap();
    session.advance();
    let figures = block_on(session.trainer.snapshot()).unwrap().figures();
    let flips = shown.flipped.iter().flatten().filter(|&&it| it).count();
    assert!(flips > 0 && flips == shown.flips.iter().sum::<usize>());
    assert_relative_eq!(figures["flip_rate"], flips as f64 / 320.0, max_relative = 1e-6);
    assert_relative_eq!(figures["r_flat"], shown.r_flat, max_relative = 1e-4);
    assert_relative_eq!(figures["gradient_ratio"], shown.gradient_ratio, max_relative = 1e-4);
}

#[test]
fn methods_that_race_share_all_but_their_own_ingredient() {
    let (plain, usual) = (race(0.1, 0.0, 0.0).runs, race(0.1, 0.5, 0.05).runs);
    assert!(plain[0].history == plain[1].history && plain[0].history == plain[2].history);
    assert!(plain[0].history == usual[0].history && plain[0].history != plain[3].history);
    assert!(usual[0].history != usual[1].history && usual[0].history != usual[2].history);
}

#[test]
fn a_learning_rate_that_diverges_is_reported() {
    let refusal = fresh(boundary(Shape::Spirals, 100.0), 10, 0.1).unwrap_err();
    assert!(refusal.to_string().contains("Lower the learning rate"));
    let picture = race(100.0, 0.5, 0.05);
    assert!(picture.is_over() && picture.runs.iter().all(|run| run.has_diverged));
}

#[test]
fn a_run_that_changes_workers_at_every_stride_has_the_bits_of_an_unbroken_one() {
    let on_points = moons(0.1, 0.5, 0.05);
    let on_images = Race { shape: None, ..on_points.clone() };
    for (race, place) in [(&on_points, 0), (&on_points, 4), (&on_points, 2), (&on_images, 1)] {
        let first = leg(race, place, None, 1).standing;
        let second = leg(race, place, Some(first), 1).standing;
        assert!(second.run.history.len() == 2 && second == leg(race, place, None, 2).standing);
    }
}

fn minima(rho: f64, point: [f64; 2]) -> Vec<Minimum> {
    let scene = Scene::Surface(lessons::surface::Scene { shape: Shape::Moons, rho, seed: 0 });
    let request = Request { point, ..Request::of(scene, 0.0) };
    let reply = block_on(Engine::on_cpu().answer(&request, &[]));
    let Ok(Picture::Surface(picture)) = reply else { panic!("{reply:?}") };
    picture.minima
}

#[test]
fn the_network_at_a_point_has_the_loss_that_the_surface_has_there() {
    let (moved, middle) = (minima(0.05, [0.5, -0.25]), minima(0.05, [0.0; 2]));
    for (moved, middle) in moved.iter().zip(&middle) {
        assert_relative_eq!(moved.loss, moved.losses[5 * 21 + 20].into(), max_relative = 1e-4);
        assert_relative_eq!(middle.loss, middle.losses[220].into(), max_relative = 1e-4);
        assert!(moved.loss > middle.loss && moved.decision_map != middle.decision_map);
    }
    let plain = minima(0.0, [0.0; 2]);
    assert!(plain[0] == plain[1] && plain[0] == middle[0] && middle[0] != middle[1]);
}

#[test]
fn a_small_step_along_the_push_lowers_r_flat() {
    let scene = lessons::batch::Scene { noise: 0.3, lambda: 0.5, trained: 12, seed: 1 };
    let shown = block_on(batch::Session::new(&scene, &device()).unwrap().picture()).unwrap();
    let stream = Stream::new(1, Purpose::ProbeNoise, 12);
    let (logits, push) = (shown.logits.concat(), shown.push.concat());
    let pushed = Vec::from_iter(logits.iter().zip(&push).map(|(logit, push)| logit + push));
    let after = Probe::of(&pushed, 6, Noise::Drawn { stream, scale: 0.3, trials: 20 }).r_flat();
    // To first order it falls by |push|² / λ.
    let fall = push.iter().map(|it| it * it).sum::<f64>() / 0.5;
    assert_relative_eq!(shown.r_flat - after, fall, max_relative = 0.02);
}
