//! Real CIFAR-100. `FLATLAB_TEST_DATA` names a folder with `cifar-100-binary/` and, under
//! `cifar-100-sample/`, 300 + 100 images as `cifar-100-binary/`, `cifar-100-python/` and `folders/`.
//! Its `paper-runs.csv` has the FSFP paper's runs, and `resnet18-test-loss/noise-NN.csv` the test losses of
//! Chandramoorthy and Loukas's ten leave-one-out runs at NN% label noise (`ni-sha-c/AStability`).
#![cfg(target_os = "linux")]

use std::time::Duration;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use serde_json::Value;

use crate::harness::{Lab, json_of, number};

fn lab() -> Lab {
    let lab = Lab::new();
    let data = std::env::var("FLATLAB_TEST_DATA").expect("FLATLAB_TEST_DATA is not set");
    std::os::unix::fs::symlink(std::path::absolute(data).unwrap(), lab.path("real")).unwrap();
    lab
}

/// The result of `train`, and the most memory that it held, in GB.
fn train_watched(flags: &str) -> (Value, f64) {
    let lab = lab();
    let line = format!("train --device cpu --data real/cifar-100-binary {flags} --json");
    let mut child = lab.command(&line).stderr(std::process::Stdio::inherit()).spawn().unwrap();
    let mut peak_kib = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        if let Some(line) = status.lines().find(|line| line.starts_with("VmHWM")) {
            peak_kib = line.split_whitespace().nth(1).unwrap().parse().unwrap();
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    let gigabytes = peak_kib * 1024.0 / 1e9;
    println!("{flags}: at most {gigabytes:.2} GB");
    assert!(gigabytes > 0.15, "the images alone take that");
    (json_of(child.wait_with_output().unwrap()), gigabytes)
}

#[test]
#[ignore = "needs CIFAR-100"]
fn normalisation_constants_equal_numpys() {
    let info = lab().json("data info real/cifar-100-binary");
    assert_eq!((number(&info["train"]["examples"]), number(&info["test"]["examples"])), (5e4, 1e4));
    for (name, expected) in
        [("mean", [0.507_075, 0.486_549, 0.440_918]), ("std", [0.267_334, 0.256_438, 0.276_150])]
    {
        assert_abs_diff_eq!(
            [0, 1, 2].map(|channel| number(&info[name][channel]))[..],
            expected[..],
            epsilon = 1e-6
        );
    }
}

#[test]
#[ignore = "needs CIFAR-100"]
fn the_samples_three_layouts_give_the_same_evaluation() {
    let lab = lab();
    lab.json("train --device cpu --data real/cifar-100-sample --model resnet8 --epochs 4 --batch-size 32 --out run");
    for split in ["train", "test"] {
        let [binary, python, folders] = ["cifar-100-binary", "cifar-100-python", "folders"].map(|layout| {
            lab.json(&format!("eval run/model.safetensors --device cpu --split {split} --data real/cifar-100-sample/{layout}"))
        });
        assert_eq!(binary, python);
        for name in ["examples", "accuracy", "nll", "ece"] {
            assert_abs_diff_eq!(number(&binary[name]), number(&folders[name]), epsilon = 1e-6);
        }
    }
}

#[test]
#[ignore = "needs CIFAR-100"]
fn resnet8_with_fsfp_passes_20_percent_in_three_epochs_in_under_1_gb() {
    let (last, gigabytes) = train_watched("--model resnet8 --method fsfp --epochs 3");
    assert!(number(&last["test_accuracy"]) > 0.2, "{last}");
    assert!(gigabytes < 1.0);
}

#[test]
#[ignore = "needs CIFAR-100"]
fn resnet18_takes_steps_at_batch_128_in_under_1_5_gb() {
    let (last, gigabytes) = train_watched(
        "--model resnet18 --method sam --epochs 1 --train-limit 256 --test-limit 128",
    );
    assert!((4.0..6.0).contains(&number(&last["train_loss"])), "it starts near ln 100: {last}");
    assert!(gigabytes < 1.5);
}

#[test]
#[ignore = "needs CIFAR-100"]
fn resnet50_takes_steps_at_batch_128() {
    let (last, _) = train_watched(
        "--model resnet50 --method fsfp --lr 0.01 --epochs 1 --train-limit 256 --test-limit 100",
    );
    assert!((4.0..6.0).contains(&number(&last["train_loss"])), "it starts near ln 100: {last}");
}

#[test]
#[ignore = "needs the paper's runs"]
fn the_papers_runs_give_scipys_p_values() {
    let found = lab().json("compare real/paper-runs.csv");
    for (model, metric, expected) in [
        ("resnet18", "test_accuracy", [8.6861, 2.4039e-5, 2.6960e-5, 7.8525]),
        ("resnet50", "test_accuracy", [3.0633, 0.015_504, 0.016_791, 7.4883]),
        ("resnet50", "absolute_sharpness", [-1.8969, 0.094_421, 0.130_548, 4.0091]),
    ] {
        let is_it = |it: &&Value| {
            it["group"]["model"] == model && it["metric"] == metric && it["method"] == "fsfp"
        };
        let it = found["comparisons"].as_array().unwrap().iter().find(is_it).unwrap();
        let figures =
            [&it["student"]["t"], &it["student"]["p"], &it["welch"]["p"], &it["welch"]["df"]];
        assert_relative_eq!(
            figures.map(number)[..],
            expected[..],
            epsilon = 0.0,
            max_relative = 5e-5
        );
        assert!(it["paired"].is_null(), "`run` is only a label");
    }
}

#[test]
#[ignore = "needs CIFAR-100"]
fn the_papers_figures_stand_only_beside_the_papers_settings() {
    let lab = lab();
    // This shard has no run, so the study is only planned.
    let plan = |flags: &str| {
        lab.json(&format!("study {flags} --device cpu --data real/cifar-100-binary --shard 99/100"))
    };
    let accuracies = |found: Value| {
        [0, 1, 2].map(|arm| found["arms"][arm]["paper"]["means"]["test_accuracy"].as_f64())
    };
    assert_eq!(accuracies(plan("paper-resnet50")), [0.6305, 0.6491, 0.6801].map(Some));
    assert_eq!(accuracies(plan("paper-resnet18 --epochs 20")), [None; 3]);
    assert_eq!(accuracies(plan("paper-resnet18 --lambda 0.3")), [Some(0.6269), None, Some(0.6773)]);
    let table = lab.text("compare studies/paper-resnet18");
    assert!(
        table.lines().any(|it| it.starts_with("SGD (paper)") && it.contains("62.69 ± 0.31")),
        "{table}"
    );
}

#[test]
#[ignore = "needs Chandramoorthy and Loukas's loss series"]
#[expect(clippy::approx_constant, reason = "an autocorrelation happens to be near π/4")]
fn the_authors_loss_series_give_numpys_betas_and_autocorrelations() {
    let lab = lab();
    for (noise, beta, lag_1) in [
        ("00", 0.012_986, 0.0427),
        ("10", 0.029_788, 0.5184),
        ("17", 0.023_235, 0.6871),
        ("25", 0.049_643, 0.7628),
        ("50", 0.170_357, 0.7853),
    ] {
        let found = lab.json(&format!(
            "dynamics stability real/resnet18-test-loss/noise-{noise}.csv --run-up 200"
        ));
        assert_eq!((number(&found["runs"]), number(&found["pairs"])), (10.0, 45.0));
        assert_abs_diff_eq!(number(&found["beta"]), beta, epsilon = 1e-6);
        assert_abs_diff_eq!(number(&found["autocorrelation"][1]), lag_1, epsilon = 1e-4);
    }
}
