//! What `train` computes, reports and refuses.

use approx::assert_abs_diff_eq;

use crate::harness::{Lab, TINY, number, records, stderr_of, tensors};

#[test]
fn a_small_resnet_learns_the_embedded_images() {
    let flags =
        "--model resnet8 --width 4 --epochs 3 --batch-size 25 --train-limit 500 --test-limit 200";
    let last = Lab::new().json(&format!("train --device cpu --data fashion --method fsfp {flags}"));
    assert!(number(&last["test_accuracy"]) > 0.35, "chance is 0.1: {last}");
}

#[test]
fn the_last_epoch_is_reported_even_when_an_earlier_one_was_better() {
    // The labels are unrelated to the images, so memorising them worsens the test loss.
    let lab = Lab::with_data();
    let last = lab.json(&format!("{TINY} --epochs 25 --lr 0.3 --out run"));
    let metrics = lab.metrics("run");
    assert!(metrics.iter().map(|it| number(&it["epoch"])).eq((0..25).map(f64::from)));
    assert!(metrics.iter().any(|it| number(&it["test_nll"]) < number(&last["test_nll"])));
    assert_eq!(last, metrics[24]);

    let scores = lab.json("eval run --device cpu");
    assert_eq!(scores["examples"], 10);
    for name in ["accuracy", "nll", "ece"] {
        assert_eq!(scores[name], last[format!("test_{name}")]);
    }
}

#[test]
fn testing_less_often_changes_no_weight_and_no_score() {
    let lab = Lab::with_data();
    lab.json(&format!("{TINY} --epochs 5 --out all"));
    lab.json(&format!("{TINY} --epochs 5 --test-every 2 --out some"));
    assert!(lab.read("all/model.safetensors") == lab.read("some/model.safetensors"));
    for (epoch, (all, some)) in lab.metrics("all").iter().zip(lab.metrics("some")).enumerate() {
        let expected = [1, 3, 4].contains(&epoch).then(|| number(&all["test_nll"]));
        assert_eq!(some["test_nll"].as_f64(), expected);
    }
    lab.json(&format!("{TINY} --epochs 5 --test-every 1 --out all"));
    lab.refuses(&format!("{TINY} --test-every 2 --leave-out 0"), &["every epoch's test loss"]);
}

#[test]
fn fsfp_with_lambda_zero_is_sgd_bit_for_bit() {
    let lab = Lab::with_data();
    let model = |name: &str, flags: &str| {
        lab.json(&format!("{TINY} --epochs 2 --augment {flags} --out {name}"));
        lab.read(&format!("{name}/model.safetensors"))
    };
    let sgd = model("sgd", "");
    assert!(model("zero", "--method fsfp --lambda 0") == sgd);
    assert!(model("half", "--method fsfp") != sgd);
    assert!(model("seed", "--seed 1") != sgd);
    assert!(model("noisy", "--label-noise 0.2") != sgd);
}

#[test]
fn the_defaults_are_the_papers_with_a_3_by_3_stem() {
    let lab = Lab::new();
    lab.write("data/train.bin", records(3, 100, 0));
    lab.write("data/test.bin", records(2, 100, 1));
    lab.json("train --device cpu --data data --width 1 --epochs 1");
    let expected = toml::toml! {
        model = "resnet18"
        method = "sgd"
        batch-size = 128
        lr = 0.1
        momentum = 0.9
        weight-decay = 5e-4
        schedule = "cosine"
        lambda = 0.5
        noise = 0.1
        trials = 20
        rho = 0.05
        augment = false
        precision = "f32"
    };
    let config = lab.config("runs/sgd-seed0");
    expected.iter().for_each(|(key, value)| assert_eq!(&config[key], value, "{key}"));
    assert_eq!(
        tensors(&lab.path("runs/sgd-seed0/model.safetensors"))["conv1.weight"].len(),
        3 * 3 * 3
    );

    lab.json("train --device cpu --data data --width 1 --epochs 1 --method asam");
    assert_eq!(lab.config("runs/asam-seed0")["rho"].as_float(), Some(1.0));
}

#[test]
fn a_last_batch_of_one_example_trains() {
    let lab = Lab::with_data();
    lab.json(&format!("{TINY} --train-limit 17 --epochs 1 --method sam --out run"));
    assert_eq!(tensors(&lab.path("run/model.safetensors"))["bn1.num_batches_tracked"], [2.0]);
}

#[test]
fn mixed_precision_follows_f32_and_reports_its_loss_scale() {
    let lab = Lab::with_data();
    let [full, mixed] = ["f32", "mixed"].map(|it| {
        lab.json(&format!("{TINY} --epochs 1 --lr 0.01 --method sam --precision {it} --out {it}"))
    });
    assert!(lab.read("mixed/model.safetensors") != lab.read("f32/model.safetensors"));
    assert_abs_diff_eq!(number(&mixed["train_loss"]), number(&full["train_loss"]), epsilon = 0.01);
    assert_eq!((number(&mixed["loss_scale"]), number(&mixed["skipped_steps"])), (1024.0, 0.0));
}

#[test]
fn progress_is_plain_lines_off_a_terminal() {
    let output =
        Lab::with_data().command(&format!("{TINY} --epochs 2 --method fsfp --rho 1")).output();
    let log = stderr_of(0, output.unwrap());
    assert!(!log.contains(['\r', '\x1b']), "{log}");
    for part in [
        "epoch 1 (2/2)",
        "ECE",
        " left",
        "flip_rate",
        "r_flat",
        "tie_share",
        "gradient_ratio",
        "--rho has no effect",
    ] {
        assert!(log.contains(part), "no `{part}` in {log}");
    }
}

#[test]
fn a_diverged_run_names_its_epoch_and_keeps_its_last_good_state() {
    // Weight decay alone multiplies the weights by −3 a step, so they overflow after some epochs.
    let lab = Lab::with_data();
    let line = format!(
        "{TINY} --epochs 99 --schedule constant --momentum 0 --lr 0.01 --weight-decay 400 --out run"
    );
    let message = stderr_of(1, lab.command(&line).output().unwrap());
    let finished = lab.metrics("run");
    assert!(!finished.is_empty());
    let verdict = format!("diverged in epoch {} ", finished.len());
    assert!(message.contains(&verdict), "{message}");
    assert_eq!(lab.json("eval run --device cpu")["nll"], finished.last().unwrap()["test_nll"]);
    lab.fails(1, &line, &[&verdict]);

    for (index, flags) in [
        "--method fsfp --lr 1e30",
        "--precision mixed --lr 1e30",
        "--precision mixed --method sam --rho 1e9",
    ]
    .iter()
    .enumerate()
    {
        lab.fails(1, &format!("{TINY} {flags} --out {index}"), &["diverged in epoch"]);
        let kept = tensors(&lab.path(format!("{index}/checkpoint.safetensors")));
        assert!(kept.values().flatten().all(|value| value.is_finite()));
    }
}

#[test]
fn a_nonsensical_setting_is_refused_by_name_before_anything_is_written() {
    let lab = Lab::with_data();
    for (flags, expected) in [
        ("--epochs 0", "epochs must be from 1"),
        ("--batch-size 0", "batch-size must be from 1"),
        ("--lr -0.1", "lr must be"),
        ("--lr nan", "lr must be"),
        ("--lr 1e300", "lr must be"),
        ("--momentum 1", "momentum must be"),
        ("--weight-decay -1", "weight-decay must be"),
        ("--method fsfp --trials 0", "trials must be"),
        ("--method fsfp --noise -1", "noise must be"),
        ("--method fsfp --lambda inf", "lambda must be"),
        ("--method sam --rho -1", "rho must be"),
        ("--label-noise 10", "0.1 is 10%"),
        ("--width 0", "width must be"),
        ("--width 1024", "the limit is"),
        ("--model resnet19", "choose from resnet18"),
        ("--method adam", "choose from sgd, fsfp, sam, asam"),
        ("--schedule linear", "choose from cosine"),
        ("--device tpu", "gpu:N"),
        ("--device gpu:99", "gpu"),
        ("--kernel fma-64x64", "is for a GPU"),
        ("--threads 0", "threads must be from 1"),
        ("--train-limit 41", "40 images"),
        ("--test-limit 0", "--test-limit 0"),
        ("--mean 0.5 --std 0", "std must be"),
        ("--mean 125,123,114 --std 0.2", "mean must be"),
        ("--mean 0.5,0.5 --std 0.2", "three numbers"),
    ] {
        lab.refuses(&format!("train --data data --out run {flags}"), &[expected]);
        assert!(!lab.path("run").exists(), "{flags}");
    }
    lab.refuses(
        "bench --device cpu --model resnet50 --width 256 --batch-size 65536",
        &["Lower --batch-size"],
    );
}

#[test]
fn weights_that_do_not_fit_are_refused() {
    let lab = Lab::with_data();
    lab.json(&format!("{TINY} --epochs 1 --out run"));
    lab.write("hundred/train.bin", records(2, 100, 0));
    lab.write("hundred/test.bin", records(2, 100, 0));
    lab.refuses("eval run --data hundred", &["10 classes", "has 100"]);
    lab.refuses("train --init run --width 3 --out next", &["resnet8 of width 2"]);
    lab.refuses("eval run --save-logits run/model.safetensors", &["needs a .npy file"]);
    lab.refuses("eval data", &["not a run folder"]);
    lab.refuses("eval absent.pt", &["absent.pt"]);
    lab.refuses("eval run --save-logits absent/logits.npy", &["--save-logits"]);

    let model = lab.read("run/model.safetensors");
    lab.write("cut.safetensors", &model[..model.len() - 1]);
    lab.refuses("eval cut.safetensors --data data", &["cut.safetensors", "cut off"]);

    let (from, to) = (b"[4,2,3,3]", b"[2,4,3,3]");
    let at = model.windows(from.len()).position(|window| window == from).unwrap();
    lab.write("turned.safetensors", [&model[..at], to, &model[at + to.len()..]].concat());
    lab.refuses(
        "train --data data --init turned.safetensors",
        &["layer2.0.conv1.weight", "should have [4, 2, 3, 3]"],
    );
}

#[test]
fn normalisation_comes_from_the_run_else_the_flags_else_the_file() {
    let lab = Lab::with_data();
    let trained = lab.json(&format!("{TINY} --epochs 1 --mean 0.1,0.2,0.3 --std 0.5 --out run"));
    let nll =
        |line: &str| lab.json(&format!("eval --device cpu --data data {line}"))["nll"].clone();
    assert_eq!(nll("run --mean 0.9 --std 0.9"), trained["test_nll"]);
    assert_eq!(nll("run/model.safetensors --mean 0.1,0.2,0.3 --std 0.5"), trained["test_nll"]);
    assert_eq!(nll("run/model.safetensors"), trained["test_nll"]);
    assert_ne!(nll("run/model.safetensors --mean 0.9 --std 0.9"), trained["test_nll"]);
}
