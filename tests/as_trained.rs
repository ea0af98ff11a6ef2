//! A run with wrong labels, or without an example, is measured on the loss that it minimised.

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};

use crate::harness::{Lab, TINY, number, stderr_of};
use crate::reports::data;
use crate::studies::lab_with;

const QUICK: &str = "--device cpu --measure absolute --samples 1";

/// For each training image, the loss of the class that `run` predicts.
fn losses_of_its_own_answers(lab: &Lab, run: &str) -> Vec<f64> {
    lab.json(&format!("eval {run} --device cpu --split train --save-logits logits.npy"));
    let logits: Vec<f32> =
        npyz::NpyFile::new(&lab.read("logits.npy")[..]).unwrap().into_vec().unwrap();
    let loss = |row: &[f32]| {
        let top = row.iter().copied().fold(f32::MIN, f32::max);
        row.iter().map(|it| f64::from(it - top).exp()).sum::<f64>().ln()
    };
    logits.chunks(10).map(loss).collect()
}

#[test]
fn a_run_that_has_memorised_wrong_labels_is_measured_on_those() {
    let lab = Lab::with_data();
    let train = TINY.replace("width 2 --batch-size 8", "width 8 --batch-size 20");
    lab.json(&format!(
        "{train} --train-limit 20 --epochs 80 --label-noise 0.4 --leave-out 3 --out run"
    ));
    // Having memorised, it answers with the labels that it was given.
    let mut losses = losses_of_its_own_answers(&lab, "run");
    losses.remove(3);
    let mean = |count: usize| losses[..count].iter().sum::<f64>() / count as f64;
    let before = lab.json("compare run")["runs"][0]["metrics"].take();
    assert_eq!(before["train_accuracy"], 1.0);

    lab.copy_in(&lab.path("data"), "moved");
    for (flags, count) in [
        ("", 19),
        ("--train-limit 10", 9),
        ("--data moved", 19),
        ("--data moved --train-limit 10", 9),
    ] {
        let found = lab.json(&format!("sharpness run {QUICK} {flags}"));
        assert_eq!(
            json!([found["examples"], found["as_trained"]["left_out"]]),
            json!([count, true])
        );
        assert_abs_diff_eq!(number(&found["base_loss"]), mean(count), epsilon = 1e-6);
    }
    assert!(lab.text(&format!("sharpness run {QUICK}")).contains("wrong labels"));
    assert!(lab.json(&format!("sharpness run {QUICK} --split test"))["as_trained"].is_null());
    let rescaled = lab.json(&format!("rescale run {QUICK}"));
    let bounds = lab.json("bounds run --device cpu --samples 1 --beta 0 --loss-cap 9");
    let scores = lab.json("eval run --device cpu --split train");
    for loss in [
        &rescaled["versions"][0]["figures"][0]["value"],
        &bounds["bounds"][1]["train"],
        &scores["scores_as_trained"]["nll"],
    ] {
        assert_abs_diff_eq!(number(loss), mean(19), epsilon = 1e-6);
    }
    assert_eq!(bounds["inputs"]["trained_on"], 19);
    assert!(number(&scores["accuracy"]) < 0.7);

    // Measuring adds figures, and changes none.
    let after = lab.json("compare run")["runs"][0]["metrics"].take();
    assert!(before.as_object().unwrap().iter().all(|(name, value)| after[name] == *value));
    assert_eq!(after["final_train_accuracy"], 1.0);
}

#[test]
fn runs_share_a_column_whether_or_not_their_left_out_example_is_among_those_measured() {
    let lab =
        lab_with("epochs = 1\nseed = 0\nmethod = 'sgd'\nleave-out = [0, 39]\nmeasure-limit = 10");
    let found = lab.json("study study.toml --out s");
    assert_eq!(found["arms"][0]["metrics"]["absolute_sharpness"]["count"], 2);
}

#[test]
fn a_saved_measure_on_the_true_labels_is_kept_apart_and_never_reused() {
    let lab = lab_with("epochs = 1\nseed = 0\nmethod = 'sgd'\nmeasures = ['absolute']");
    let metrics = |found: Value| found["runs"][0]["metrics"].clone();
    let clean = metrics(lab.json("study study.toml --out s"))["absolute_sharpness"].take();
    // With this, the run is one with wrong labels whose saved measures know nothing of them.
    let config = String::from_utf8(lab.read("s/runs/sgd-seed0/config.toml")).unwrap();
    lab.write(
        "s/runs/sgd-seed0/config.toml",
        config.replace("label-noise = 0.0", "label-noise = 0.5"),
    );
    let found = metrics(lab.json("compare s"));
    assert_eq!(
        [&found["clean_absolute_sharpness"], &found["absolute_sharpness"]],
        [&clean, &Value::Null]
    );

    let study = "study study.toml --label-noise 0.5 --out";
    lab.copy_in(&lab.path("s"), "bare");
    for name in ["model", "checkpoint"] {
        std::fs::remove_file(lab.path(format!("bare/runs/sgd-seed0/{name}.safetensors"))).unwrap();
    }
    assert_eq!(metrics(lab.json(&format!("{study} bare"))), found);

    let log = stderr_of(0, lab.command(&format!("{study} s")).output().unwrap());
    assert!(log.contains("1 of 1 runs to do"), "{log}");
    let found = metrics(lab.json("compare s"));
    assert_eq!(found["clean_absolute_sharpness"], clean);
    assert!(found["absolute_sharpness"].is_number());
    let draws = data(&lab, "s/report.html")["runs"][0]["draws"].take();
    assert_ne!(draws[0]["taken_on"], draws[1]["taken_on"]);
    assert_ne!(draws[0]["rises"], draws[1]["rises"]);
}
