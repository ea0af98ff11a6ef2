//! Whatever befalls a study, it ends bit for bit as one that was left in peace.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::harness::{BINARY, Lab, stderr_of};
use crate::studies::{lab_with, untimed, wait_for_more_than};

const STUDY: &str = "study study.toml --out s";

/// What the study finds when nothing goes wrong.
fn unbroken(lab: &Lab) -> Value {
    untimed(lab.json("study study.toml --out whole"))
}

fn assert_ends_as(lab: &Lab, whole: &Value) {
    assert_eq!(&untimed(lab.json(STUDY)), whole);
    for run in whole["runs"].as_array().unwrap().iter().map(|it| it["run"].as_str().unwrap()) {
        lab.assert_same_run(&format!("whole/runs/{run}"), &format!("s/runs/{run}"));
    }
}

fn start(lab: &Lab) -> Child {
    lab.command(STUDY).process_group(0).spawn().unwrap()
}

/// Kills the study and its runs. False if it had ended by itself.
fn kill(study: Child) -> bool {
    Command::new("sh").args(["-c", &format!("kill -KILL -{}", study.id())]).output().unwrap();
    let output = study.wait_with_output().unwrap();
    let was_killed = output.status.code().is_none();
    if !was_killed {
        stderr_of(0, output);
    }
    was_killed
}

/// A study of one run, stopped some epochs in.
fn cut_short() -> (Lab, Value) {
    let lab = lab_with("epochs = 150\nseed = 0\nmethod = 'fsfp'");
    let (whole, study) = (unbroken(&lab), start(&lab));
    wait_for_more_than(&lab, "s/runs/fsfp-seed0", 2);
    // Killed, it might be between dropping one spare and linking the next.
    Command::new("sh").args(["-c", &format!("kill -TERM {}", study.id())]).output().unwrap();
    stderr_of(130, study.wait_with_output().unwrap());
    (lab, whole)
}

#[test]
fn a_study_survives_kills_at_fifty_random_moments() {
    let lab = lab_with("epochs = 6\nseeds = [0, 1]\nmethods = ['fsfp', 'sam']");
    let clock = Instant::now();
    let (whole, length) = (unbroken(&lab), clock.elapsed());
    let (mut rng, mut kills) = (Xoshiro256PlusPlus::seed_from_u64(0), 0);
    while kills < 50 {
        let study = start(&lab);
        std::thread::sleep(length.mul_f64(rng.random_range(0.0..0.3)));
        if kill(study) {
            kills += 1;
        } else {
            assert_ends_as(&lab, &whole);
            fs::remove_dir_all(lab.path("s")).unwrap();
        }
    }
    assert_ends_as(&lab, &whole);
}

#[test]
fn a_damaged_checkpoint_is_named_and_kept_and_the_one_before_is_used() {
    let (lab, whole) = cut_short();
    let file = |name: &str| format!("s/runs/fsfp-seed0/{name}");
    let mut damaged = lab.read(&file("checkpoint.safetensors"));
    *damaged.last_mut().unwrap() ^= 1;
    lab.write(file("checkpoint.safetensors"), &damaged);

    let told = stderr_of(0, lab.command(STUDY).output().unwrap());
    assert!(told.contains("damaged checkpoint"), "{told}");
    let log = String::from_utf8(lab.read(&file("log.txt"))).unwrap();
    assert!(log.contains("checksum does not match") && !log.contains("after 0 steps"), "{log}");
    assert!(lab.read(&file("checkpoint.damaged")) == damaged);
    assert!(!lab.path(file("checkpoint.spare")).exists());
    assert_ends_as(&lab, &whole);

    let metrics = String::from_utf8(lab.read(&file("metrics.jsonl"))).unwrap();
    for damaged in ["{\"epo".into(), metrics.replace("test_accuracy", "test_acuracy")] {
        lab.write(file("metrics.jsonl"), damaged);
        assert!(lab.text("compare s").contains("metrics.jsonl differs from its checkpoint"));
        assert_ends_as(&lab, &whole);
    }
}

#[test]
fn a_study_in_a_read_only_folder_says_so_and_resumes() {
    let (lab, whole) = cut_short();
    let chmod = |line: &str| stderr_of(0, lab.command_of("chmod", line).output().unwrap());
    for (folder, status) in [("s", 2), ("s/runs", 1)] {
        chmod(&format!("-R a-w {folder}"));
        // Root writes anywhere, unless it gives up that right.
        let mut study = if fs::metadata(lab.path("s")).unwrap().uid() == 0 {
            let mut bound = lab.command_of("setpriv", "--bounding-set=-dac_override");
            bound.arg(BINARY).args(STUDY.split(' '));
            bound
        } else {
            lab.command(STUDY)
        };
        let output = study.output().unwrap();
        chmod("-R u+w s");
        let told = stderr_of(status, output);
        assert!(told.contains("cannot write") && told.contains("Permission denied"), "{told}");
    }
    assert_ends_as(&lab, &whole);
}

#[test]
fn a_study_that_fills_the_disk_says_so_and_resumes() {
    let (lab, whole) = cut_short();
    // Past this size limit a write fails part-way, as on a full disk.
    let mut limited = lab.command_of("sh", "-c");
    limited.arg("trap '' XFSZ; ulimit -f 8; exec \"$@\"").args(["sh", BINARY]);
    let told = stderr_of(1, limited.args(STUDY.split(' ')).output().unwrap());
    assert!(told.contains("fsfp-seed0: failed: cannot write"), "{told}");
    assert_ends_as(&lab, &whole);
}
