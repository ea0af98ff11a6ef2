use approx::{assert_abs_diff_eq, assert_relative_eq};
use flatlab_kernels::test_device::device;
use flatlab_shared::evaluation::Evaluation;
use pollster::block_on;

use super::*;
use crate::lessons::points::Shape;
use crate::lessons::{self, boundary};

fn answer(engine: &mut Engine, scene: &Scene, frame: u32, scale: f64) -> Result<Picture> {
    block_on(engine.answer(&Request { scene: scene.clone(), frame, scale }, &[]))
}

fn fresh(scene: Scene, frame: u32, scale: f64) -> Result<Picture> {
    answer(&mut Engine::on_cpu(), &scene, frame, scale)
}

fn boundary(shape: Shape, lr: f64) -> Scene {
    Scene::Boundary(boundary::Scene { shape: Some(shape), drawn: vec![], lr, seed: 0 })
}

fn race(lr: f64, lambda: f64, rho: f64) -> lessons::race::Picture {
    let (shape, label_noise) = (Some(Shape::Moons), 0.1);
    let scene = lessons::race::Scene { shape, lr, lambda, rho, label_noise, seed: 4, seeds: 2 };
    let Ok(Picture::Race(picture)) = fresh(Scene::Race(scene), 3, 0.0) else { panic!() };
    picture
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
