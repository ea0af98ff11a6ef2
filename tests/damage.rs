//! Files of a run that were changed or deleted, and commands that fail.

use std::fs;

use serde_json::Value;

use crate::harness::{Lab, TINY, fixture, json_of, stderr_of};
use crate::studies::lab_with;

const ONE_RUN: &str = "epochs = 2\nseeds = [0]\nmethods = ['sgd']";
const STUDY: &str = "study study.toml --out s";
const RUN: &str = "s/runs/sgd-seed0";

/// Changes the byte after the last `key` in the file `name`. Returns the file before and after.
fn change(lab: &Lab, name: &str, key: &str, new: impl Fn(u8) -> u8) -> [Vec<u8>; 2] {
    let sound = lab.read(name);
    let start = sound.windows(key.len()).rposition(|it| it == key.as_bytes()).unwrap();
    let (mut changed, at) = (sound.clone(), start + key.len());
    changed[at] = new(sound[at]);
    lab.write(name, &changed);
    [sound, changed]
}

/// In the first decimal of the last test accuracy.
fn change_a_digit(lab: &Lab, run: &str) -> [Vec<u8>; 2] {
    change(lab, &format!("{run}/metrics.jsonl"), "\"test_accuracy\":0.", |digit| digit ^ 1)
}

/// In the last weight.
fn change_a_bit(lab: &Lab, run: &str) -> [Vec<u8>; 2] {
    let name = format!("{run}/model.safetensors");
    let (sound, mut changed) = (lab.read(&name), lab.read(&name));
    changed[sound.len() - 2] ^= 64;
    lab.write(&name, &changed);
    [sound, changed]
}

fn change_a_name(lab: &Lab, run: &str) -> [Vec<u8>; 2] {
    change(lab, &format!("{run}/model.safetensors"), "fc.weigh", |letter| letter ^ 1)
}

fn delete(lab: &Lab, names: &[&str]) {
    names.iter().for_each(|name| fs::remove_file(lab.path(format!("{RUN}/{name}"))).unwrap());
}

/// Asserts that `compare` writes nothing, finds the `metrics`, and names the `problem`.
fn assert_compared(lab: &Lab, path: &str, metrics: &Value, problem: &str) {
    let (before, run) = (lab.contents(), lab.json(&format!("compare {path}"))["runs"][0].take());
    assert_eq!(&run["metrics"], metrics);
    assert!(run["problem"].as_str().is_some_and(|it| it.contains(problem)), "{run}");
    assert!(lab.text(&format!("compare {path}")).contains(problem));
    assert!(lab.contents() == before);
}

#[test]
fn a_changed_digit_or_bit_is_named_and_restored_and_the_changed_file_is_kept() {
    let lab = lab_with(ONE_RUN);
    let (whole, scores) = (lab.json(STUDY), lab.json(&format!("eval {RUN} --device cpu")));
    let eval = format!("eval {RUN} --device cpu");
    let train = format!("{TINY} --epochs 2 --out {RUN}");
    let last_epoch = lab.metrics(RUN).pop().unwrap();
    for (damage, name, kept) in [
        (change_a_digit as fn(&Lab, &str) -> _, "metrics.jsonl", "metrics.damaged"),
        (change_a_bit, "model.safetensors", "model.damaged"),
        (change_a_name, "model.safetensors", "model.damaged"),
    ] {
        for (line, expected) in [(STUDY, &whole), (&eval, &scores), (&train, &last_epoch)] {
            let [sound, changed] = damage(&lab, RUN);
            assert_compared(&lab, "s", &whole["runs"][0]["metrics"], name);
            let output = lab.command(line).arg("--json").output().unwrap();
            assert_eq!(&json_of(output.clone()), expected);
            assert!(stderr_of(0, output).contains(&format!("{name} differed")), "{line}");
            assert!(lab.read(&format!("{RUN}/{name}")) == sound);
            assert!(lab.read(&format!("{RUN}/{kept}")) == changed);
            delete(&lab, &[kept]);
        }
    }
}

#[test]
fn a_run_in_format_1_is_held_against_its_checkpoint_too() {
    let lab = Lab::new();
    lab.copy_in(&fixture("study-format-1"), "s");
    let metrics = lab.json("compare s")["runs"][0]["metrics"].take();
    change_a_digit(&lab, RUN);
    change_a_bit(&lab, RUN);
    assert_compared(&lab, "s", &metrics, "metrics.jsonl and model.safetensors differ");
}

#[test]
fn lost_lines_are_restored_and_a_damaged_checkpoint_overrules_nothing() {
    let lab = lab_with(ONE_RUN);
    let (whole, name) = (lab.json(STUDY), format!("{RUN}/metrics.jsonl"));
    let text = String::from_utf8(lab.read(&name)).unwrap();
    lab.write(&name, text.lines().next().unwrap());
    assert_compared(&lab, "s", &whole["runs"][0]["metrics"], "metrics.jsonl");
    assert_eq!(lab.json(STUDY), whole);

    lab.write(&name, text.replace('\n', "\r\n"));
    assert_eq!(lab.json("compare s"), whole);
    change(&lab, &format!("{RUN}/checkpoint.safetensors"), "test_accuracy\\\\\\\":0.", |it| it ^ 1);
    assert_eq!(lab.json(STUDY), whole);
}

#[test]
fn without_a_checkpoint_changed_weights_are_named_and_their_measures_stay() {
    let lab = lab_with(ONE_RUN);
    let metrics = lab.json(STUDY)["runs"][0]["metrics"].take();
    delete(&lab, &["checkpoint.safetensors"]);
    lab.json(&format!("eval {RUN} --device cpu"));
    change_a_bit(&lab, RUN);
    assert_compared(&lab, "s", &metrics, "model.safetensors has changed");
    lab.fails_cleanly(2, &format!("eval {RUN} --device cpu"), &["model.safetensors has changed"]);
}

#[test]
fn a_damaged_measure_is_named_and_taken_again() {
    let lab = lab_with(ONE_RUN);
    let whole = lab.json(STUDY);
    let files = fs::read_dir(lab.path(format!("{RUN}/measures"))).unwrap();
    files.for_each(|file| fs::write(file.unwrap().path(), "{").unwrap());
    assert!(lab.text("compare s").contains("measures folder is damaged"));
    assert_eq!(lab.json(STUDY), whole);
}

#[test]
fn a_study_is_measured_from_its_checkpoints_and_without_them_changes_nothing() {
    let lab = lab_with(ONE_RUN);
    let expected =
        lab.json("study study.toml --out other --samples 3")["runs"][0]["metrics"].take();
    lab.json(STUDY);
    delete(&lab, &["model.safetensors"]);
    let found = lab.json(&format!("{STUDY} --samples 3"));
    assert_eq!(found["runs"][0]["metrics"]["absolute_sharpness"], expected["absolute_sharpness"]);

    delete(&lab, &["checkpoint.safetensors"]);
    lab.fails_cleanly(2, &format!("{STUDY} --samples 4 --seeds 0,1"), &["deleted", "--samples=3"]);
    assert_eq!(lab.json(&format!("{STUDY} --samples 3")), found);
}

#[test]
fn an_attempt_that_fails_leaves_a_measured_run_as_it_was() {
    let lab = lab_with(ONE_RUN);
    let whole = lab.json(STUDY);
    let before = lab.contents();
    // The run reads its images from where it first found them.
    fs::rename(lab.path("data"), lab.path("moved")).unwrap();
    lab.fails(1, &format!("{STUDY} --samples 3 --data moved"), &["failed"]);
    fs::rename(lab.path("moved"), lab.path("data")).unwrap();
    let arm = lab.path(format!("{RUN}/arm.json"));
    assert_eq!(lab.contents()[&arm], before[&arm]);
    assert_eq!(lab.json("compare s")["runs"], whole["runs"]);
}

#[test]
fn a_refused_command_leaves_no_folder_and_no_lock() {
    let lab = Lab::with_data();
    lab.write("mine/diverged.json", "{}");
    lab.fails_cleanly(2, &format!("{TINY} --epochs 1 --out mine"), &["would overwrite"]);
    for folder in ["new/tables", "mine"] {
        lab.fails_cleanly(2, &format!("compare absent.csv --save {folder}"), &["absent.csv"]);
    }
}
