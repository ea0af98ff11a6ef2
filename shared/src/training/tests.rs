//! Properties of whole steps. Agreement with PyTorch is tested end to end, in `tests/`.

use approx::assert_relative_eq;
use flatlab_kernels::image::IMAGE_BYTES;
use flatlab_kernels::test_device::{device, values};
use flatlab_kernels::transfer::upload;
use flatlab_kernels::vector::norm;
use pollster::block_on;
use rand::RngExt;

use super::snapshot::LOSS_SCALE;
use super::*;
use crate::data::{DeviceImages, Images, Normalisation};
use crate::method::Method;
use crate::network::{Architecture, Model};
use crate::optimiser::{self, Optimiser};
use crate::random::{Purpose, Stream};
use crate::recipe::{Precision, Recipe};
use crate::setting::{Declared, Limit};
use crate::step::Hyperparameter;

fn images(count: usize) -> DeviceImages {
    let mut rng = Stream::new(9, Purpose::Augmentation, 0).rng();
    let pixels = (0..count * IMAGE_BYTES).map(|_| rng.random()).collect();
    let images = Images::new(pixels, (0..count as u32).map(|i| i % 3).collect(), 3).unwrap();
    DeviceImages::new(images, &Normalisation { mean: [0.5; 3], std: [0.3; 3] }, &device())
}

fn recipe(method: &str) -> Recipe {
    Recipe { batch_size: 4, epochs: 3, ..method.parse::<Method>().unwrap().recipe(3) }
}

fn start(recipe: &Recipe, count: usize) -> Trainer {
    let architecture = Architecture::new("resnet8".parse().unwrap(), 2, 3).unwrap();
    Trainer::new(recipe, &Model::initial(architecture, 0), images(count)).unwrap()
}

fn after(mut trainer: Trainer, steps: usize) -> Snapshot {
    (0..steps).for_each(|_| trainer.step());
    block_on(trainer.snapshot()).unwrap()
}

#[test]
fn fsfp_without_its_penalty_and_sam_without_a_radius_are_sgd() {
    let model = |recipe: Recipe| after(start(&recipe, 12), 5).model;
    let sgd = model(recipe("sgd"));
    assert_eq!(model(Recipe { lambda: 0.0, ..recipe("fsfp") }), sgd);
    assert_eq!(model(Recipe { rho: 0.0, ..recipe("sam") }), sgd);
    for method in ["fsfp", "sam", "asam"] {
        assert_ne!(model(recipe(method)), sgd, "{method}");
    }
}

#[test]
fn sam_moves_the_running_statistics_once_at_the_unperturbed_weights() {
    let sgd = after(start(&recipe("sgd"), 12), 1).model;
    for method in ["sam", "asam"] {
        for (name, array) in after(start(&recipe(method), 12), 1).model {
            let is_statistic = name.contains("running") || name.contains("tracked");
            assert_eq!(array == sgd[&name], is_statistic, "{method}: {name}");
        }
    }
}

#[test]
fn resuming_after_any_step_restores_momentum_order_noise_and_sums() {
    for (method, precision) in [("fsfp", Precision::F32), ("asam", Precision::Mixed)] {
        let recipe = Recipe { augment: true, label_noise: 0.25, precision, ..recipe(method) };
        let unbroken = after(start(&recipe, 12), 5);
        for stop in 0..5 {
            let resumed = Trainer::resume(&recipe, after(start(&recipe, 12), stop), images(12));
            assert_eq!(after(resumed.unwrap(), 5 - stop), unbroken, "{method} at {stop}");
        }
    }
}

#[test]
fn an_overflowing_step_is_skipped_and_counted() {
    let recipe = Recipe { precision: Precision::Mixed, ..recipe("sam") };
    let mut before = after(start(&recipe, 12), 1);
    before.state.get_mut(LOSS_SCALE).unwrap().values[0] = 2f32.powi(24);
    let skipped = after(Trainer::resume(&recipe, before.clone(), images(12)).unwrap(), 1);

    let figures = skipped.figures();
    assert_eq!((figures["skipped_steps"], figures["loss_scale"]), (1.0, 2f64.powi(16)));
    assert!(!skipped.has_diverged());
    let unchanged = |name: &String| name != LOSS_SCALE && !name.ends_with("tracked");
    for (old, new) in [(&before.model, &skipped.model), (&before.state, &skipped.state)] {
        for name in old.keys().filter(|name| unchanged(name) && !name.starts_with("tally")) {
            assert_eq!(old[name], new[name], "{name}");
        }
    }
}

/// With every setting that draws, or keeps a state, or changes from step to step.
fn everything(method: &str, precision: Precision) -> Recipe {
    let settings = [
        ("optimizer", "adamw"),
        ("lr", "0.01"),
        ("warmup", "1"),
        ("clip-norm", "0.5"),
        ("cutout", "8"),
        ("mixup", "0.4"),
        ("label-smoothing", "0.1"),
    ];
    let sam_batch = method.ends_with("sam").then_some(2);
    Recipe { augment: true, sam_batch, precision, ..recipe(method) }.with(settings).unwrap()
}

#[test]
fn every_network_resumes_exactly_under_every_setting() {
    let cases = [
        ("wrn10-2", "sam", Precision::Mixed),
        ("preact-resnet18", "fsfp", Precision::F32),
        ("vit-tiny", "asam", Precision::F32),
    ];
    for (model, method, precision) in cases {
        let recipe = everything(method, precision);
        let model = Model::initial(Architecture::new(model.parse().unwrap(), 3, 3).unwrap(), 0);
        let start = || Trainer::new(&recipe, &model, images(12)).unwrap();
        let unbroken = after(start(), 5);
        assert!(!unbroken.has_diverged());
        for stop in [1, 3, 4] {
            let resumed = Trainer::resume(&recipe, after(start(), stop), images(12));
            assert_eq!(after(resumed.unwrap(), 5 - stop), unbroken, "{method} at {stop}");
        }
    }
}

#[test]
fn cutout_and_mixup_draw_alike_for_every_method() {
    let loss = |method: &str, seed: u64| {
        let recipe = Recipe {
            lr: 1e-30,
            sam_batch: None,
            shuffle: false,
            augment: false,
            seed,
            ..everything(method, Precision::F32)
        };
        after(start(&recipe, 12), 5).state["tally.train_loss"].clone()
    };
    assert_ne!(loss("sgd", 1), loss("sgd", 0));
    for method in Method::all() {
        assert_eq!(loss(method.name(), 0), loss("sgd", 0), "{}", method.name());
    }
}

#[test]
fn an_overflowing_step_leaves_adamws_moments_and_their_corrections() {
    let recipe = everything("sgd", Precision::Mixed);
    let mut before = after(start(&recipe, 12), 1);
    before.state.get_mut(LOSS_SCALE).unwrap().values[0] = 2f32.powi(30);
    let skipped = after(Trainer::resume(&recipe, before.clone(), images(12)).unwrap(), 1);
    assert_eq!(skipped.figures()["skipped_steps"], 1.0);
    assert_eq!(skipped.model["conv1.weight"], before.model["conv1.weight"]);
    for name in ["conv1.weight.exp_avg", "fc.bias.exp_avg_sq", "scalar.correction2"] {
        assert_eq!(skipped.state[name], before.state[name], "{name}");
    }
}

#[test]
fn a_lone_last_example_and_batches_of_one_train() {
    for (count, batch_size, steps) in [(5, 4, 1), (2, 1, 2)] {
        let trainer = start(&Recipe { batch_size, ..recipe("fsfp") }, count);
        assert_eq!(trainer.steps_per_epoch(), steps as u64);
        let snapshot = after(trainer, steps);
        assert!(!snapshot.has_diverged());
        assert_eq!(snapshot.state["tally.train_loss"].values[1], count as f32);
    }
}

#[test]
fn without_noise_nothing_flips_and_every_trial_ties() {
    let figures = after(start(&Recipe { noise: 0.0, ..recipe("fsfp") }, 12), 3).figures();
    let found = ["flip_rate", "r_flat", "tie_share", "gradient_ratio"].map(|name| figures[name]);
    assert_eq!(found, [0.0, 0.0, 1.0, 0.0]);
}

#[test]
fn a_norm_over_resnet50s_parameters_keeps_its_digits() {
    let draws = Stream::new(0, Purpose::ProbeNoise, 0).normals(23_705_252);
    let exact = draws.iter().map(|&it| f64::from(it).powi(2)).sum::<f64>().sqrt();
    let found = values(norm(upload(&draws, &device())))[0];
    assert_relative_eq!(f64::from(found), exact, max_relative = 1e-4);
}

#[test]
fn every_method_meets_the_same_batches_from_the_same_weights() {
    // At this rate no weight moves, so the statistics and the loss record the batches alone.
    let seen = |method: &str, seed: u64| {
        let recipe = Recipe { lr: 1e-30, augment: true, label_noise: 0.25, seed, ..recipe(method) };
        let Snapshot { model, state, .. } = after(start(&recipe, 12), 5);
        (model["layer3.0.bn2.running_mean"].clone(), state["tally.train_loss"].clone())
    };
    let sgd = seen("sgd", 0);
    assert_ne!(seen("sgd", 1), sgd);
    for method in Method::all() {
        assert_eq!(seen(method.name(), 0), sgd, "{}", method.name());
    }
}

#[test]
fn no_two_methods_train_alike() {
    let train =
        |method: &Method| after(start(&Recipe { noise: 1.0, ..recipe(method.name()) }, 12), 9);
    let models: Vec<_> = Method::all().iter().map(|it| train(it).model).collect();
    for (index, model) in models.iter().enumerate() {
        assert!(!models[..index].contains(model), "{}", Method::all()[index].name());
    }
}

#[test]
fn the_adaptive_lambda_waits_out_two_percent_of_the_steps_then_holds_a_twentieth() {
    // An epoch is three steps, and so is the warm-up.
    let recipe = |method| Recipe { epochs: 50, ..recipe(method) };
    let adaptive = |steps| after(start(&recipe("fsfp-adaptive"), 12), steps);
    assert_eq!(adaptive(3).model, after(start(&recipe("sgd"), 12), 3).model);
    for steps in [4, 9] {
        assert_relative_eq!(adaptive(steps).figures()["gradient_ratio"], 0.05, max_relative = 1e-5);
    }
    let silent = after(start(&Recipe { noise: 0.0, ..recipe("fsfp-adaptive") }, 12), 4);
    assert_eq!((silent.has_diverged(), silent.figures()["lambda"]), (false, 0.0));
}

const KEPT: Hyperparameter =
    Hyperparameter { key: "kept", default: 0.0, limit: Limit::NOT_NEGATIVE, help: "" };

/// Momentum, as a method's own state.
const HEAVY_BALL: Method = Method::new("heavy-ball", &[], |step| {
    let pass = step.forward();
    let sum = step.backward(pass) + step.state.take("sum") * KEPT.of(step.recipe);
    step.state.put("sum", sum.clone());
    sum
})
.with_hyperparameters(&[KEPT])
.with_state(&["sum"]);

fn heavy_ball(kept: f64, precision: Precision) -> (Recipe, crate::Result<Trainer>) {
    let mut recipe = Recipe { momentum: 0.0, weight_decay: 0.0, precision, ..recipe("sgd") };
    recipe.hyperparameters.insert(KEPT.key.into(), kept);
    let model = block_on(start(&recipe, 12).model()).unwrap();
    (recipe.clone(), Trainer::with(HEAVY_BALL, optimiser::SGD, &recipe, &model, images(12)))
}

fn assert_close(found: &Snapshot, expected: &Snapshot) {
    for (name, array) in &expected.model {
        approx::assert_abs_diff_eq!(found.model[name].values[..], array.values[..], epsilon = 1e-4);
    }
}

#[test]
fn a_method_that_keeps_its_own_momentum_is_sgd_with_momentum_and_resumes_exactly() {
    let steps = |count| after(heavy_ball(0.9, Precision::F32).1.unwrap(), count);
    assert_close(&steps(3), &after(start(&Recipe { weight_decay: 0.0, ..recipe("sgd") }, 12), 3));

    let recipe = heavy_ball(0.9, Precision::F32).0;
    let resumed = Trainer::resume_with(HEAVY_BALL, optimiser::SGD, &recipe, steps(2), images(12));
    assert_eq!(after(resumed.unwrap(), 3), steps(5));
    let refusal = heavy_ball(-1.0, Precision::F32).1.err().unwrap();
    assert_eq!(refusal.to_string(), "kept must be a finite number, 0 or more, not -1");
}

#[test]
fn an_overflowing_step_leaves_a_methods_state_as_it_was() {
    let (recipe, trainer) = heavy_ball(0.9, Precision::Mixed);
    let mut before = after(trainer.unwrap(), 1);
    before.state.get_mut(LOSS_SCALE).unwrap().values[0] = 2f32.powi(24);
    let resumed =
        Trainer::resume_with(HEAVY_BALL, optimiser::SGD, &recipe, before.clone(), images(12));
    let skipped = after(resumed.unwrap(), 1);
    assert_eq!(skipped.figures()["skipped_steps"], 1.0);
    assert_eq!(skipped.state["conv1.weight.sum"], before.state["conv1.weight.sum"]);
}

#[test]
fn an_optimiser_decides_the_update() {
    let plain = Optimiser {
        hyperparameters: &[],
        state: &[],
        update: |update| update.weights - update.gradient * update.lr,
    };
    let model = block_on(start(&recipe("sam"), 12).model()).unwrap();
    let trainer = Trainer::with("sam".parse().unwrap(), plain, &recipe("sam"), &model, images(12));
    let found = after(trainer.unwrap(), 2);
    let without = Recipe { momentum: 0.0, weight_decay: 0.0, ..recipe("sam") };
    assert_close(&found, &after(start(&without, 12), 2));
    assert!(found.state.keys().all(|name| !name.ends_with("velocity")));
}
