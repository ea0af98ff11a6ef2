//! Nothing is lost: signals, `kill -9`, a full disk, a second process, changed settings.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command};
use std::time::Duration;

use crate::harness::{BINARY, Lab, TINY, records, stderr_of};

/// Some seconds long, so that signals sent after its early epochs land well before its end.
fn long_run(flags: &str) -> String {
    format!("{TINY} --epochs 80 --augment --label-noise 0.1 {flags}")
}

/// Starts `line`, and returns once it has finished an epoch.
fn start(lab: &Lab, line: &str) -> Child {
    let mut child = lab.command(line).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.contains("train loss")));
    child
}

fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

#[test]
fn a_run_killed_again_and_again_equals_the_unbroken_one_bit_for_bit() {
    let lab = Lab::with_data();
    let everything = "--sam-batch 3 --optimizer adamw --warmup 3 --clip-norm 1 --cutout 8 --mixup 0.4 \
                      --label-smoothing 0.1 --validation 10";
    for (method, more) in [("fsfp", ""), ("sam", everything)] {
        let line = |out: &str| long_run(&format!("--method {method} {more} --out {method}-{out}"));
        lab.json(&line("whole"));
        for delay in [0, 3, 7, 13, 21] {
            let mut child = start(&lab, &line("killed"));
            std::thread::sleep(Duration::from_millis(delay));
            child.kill().unwrap();
            assert_eq!(child.wait().unwrap().code(), None, "it ended before it was killed");
        }
        lab.json(&line("killed"));
        lab.assert_same_run(&format!("{method}-whole"), &format!("{method}-killed"));
    }
}

#[test]
fn ctrl_c_and_sigterm_save_the_run_and_exit_with_130() {
    let lab = Lab::with_data();
    lab.json(&long_run("--method fsfp --out whole"));
    for (name, delay) in [("INT", 0), ("TERM", 5), ("INT", 11)] {
        let mut child = start(&lab, &long_run("--method fsfp --out stopped"));
        std::thread::sleep(Duration::from_millis(delay));
        // As `timeout` does, to the process and then to its group.
        signal(&child, &format!("{name} {}", child.id()));
        let mut rest = String::new();
        child.stderr.take().unwrap().read_to_string(&mut rest).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(rest.contains("the same command resumes"), "{rest}");
    }
    lab.json(&long_run("--method fsfp --out stopped"));
    lab.assert_same_run("whole", "stopped");
}

#[test]
fn a_second_process_is_refused_and_a_full_disk_loses_nothing() {
    let lab = Lab::with_data();
    lab.json(&long_run("--out whole"));
    let line = long_run("--out run");
    let mut child = start(&lab, &line);
    signal(&child, "STOP");
    lab.refuses(&line, &["in use", &format!("process {} on", child.id())]);
    child.kill().unwrap();
    child.wait().unwrap();

    // Past this size limit a write fails part-way, as on a full disk.
    let saved = lab.read("run/checkpoint.safetensors");
    let mut limited = lab.command_of("sh", "-c");
    limited
        .arg("trap '' XFSZ; ulimit -f 8; exec \"$@\"")
        .args(["sh", BINARY])
        .args(line.split_whitespace());
    let message = stderr_of(1, limited.output().unwrap());
    assert!(message.contains("cannot write") && message.contains("resumes"), "{message}");
    assert!(lab.read("run/checkpoint.safetensors") == saved);

    lab.json(&line);
    lab.assert_same_run("whole", "run");
    let mut left = fs::read_dir(lab.path("run")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.find(|name| name.to_string_lossy().starts_with('.')), None);
}

#[test]
fn a_suspended_process_whose_folder_was_taken_over_writes_no_more() {
    let lab = Lab::with_data();
    let line = long_run("--out run");
    let mut child = start(&lab, &line);
    signal(&child, "STOP");
    // As a process on another machine does, once the claim has lapsed.
    for entry in fs::read_dir(lab.path("run")).unwrap().map(Result::unwrap) {
        if entry.file_name().to_string_lossy().starts_with(".flatlab-run.") {
            fs::remove_file(entry.path()).unwrap();
        }
    }
    let last = lab.json(&line);
    signal(&child, "CONT");
    assert_eq!(child.wait().unwrap().code().map(|status| status != 0), Some(true));
    assert_eq!(lab.json(&line), last);
}

#[test]
fn threads_and_the_datas_place_may_change_and_are_recorded() {
    let lab = Lab::with_data();
    lab.json(&long_run("--threads 3 --out whole"));
    let mut child = start(&lab, &long_run("--threads 1 --out run"));
    child.kill().unwrap();
    child.wait().unwrap();
    fs::rename(lab.path("data"), lab.path("moved")).unwrap();
    lab.json(&long_run("--threads 2 --out run").replace("--data data", "--data moved"));

    lab.assert_same_run("whole", "run");
    let config = lab.config("run");
    assert_eq!(config["threads"].as_integer(), Some(1));
    assert_eq!(config["resumed"][0]["threads"].as_integer(), Some(2));
    assert!(config["data"].as_str().unwrap().ends_with("moved"));
}

#[test]
fn changed_settings_or_data_are_refused_by_name() {
    let lab = Lab::with_data();
    let line = format!("{TINY} --epochs 1 --out run");
    let first = lab.json(&line);
    lab.refuses(
        &format!("{line} --lr 0.2 --seed 4"),
        &["lr was 0.1, and is now 0.2", "seed was 0"],
    );
    lab.refuses(&format!("{line} --test-limit 5"), &["test-limit was not set, and is now 5"]);
    assert_eq!(lab.json(&line), first);
    lab.write("data/test_batch.bin", records(10, 10, 2));
    lab.refuses(&line, &["data-digest"]);
    lab.refuses("eval run --device cpu", &["has changed since"]);
}

#[test]
fn settings_edited_behind_the_checkpoints_back_are_refused() {
    let lab = Lab::with_data();
    let line = format!("{TINY} --epochs 2 --out run");
    lab.json(&line);
    let config = String::from_utf8(lab.read("run/config.toml")).unwrap();
    for (key, old, new) in [("batch-size", 8, 40), ("width", 2, 3), ("epochs", 2, 1)] {
        lab.write(
            "run/config.toml",
            config.replace(&format!("{key} = {old}"), &format!("{key} = {new}")),
        );
        lab.refuses(
            &line.replace(&format!("--{key} {old}"), &format!("--{key} {new}")),
            &["undo the edit"],
        );
    }
}

#[test]
fn files_that_lag_behind_the_checkpoint_are_written_again() {
    let lab = Lab::with_data();
    lab.json(&format!("{TINY} --epochs 2 --out whole"));
    lab.copy_in(&lab.path("whole"), "run");
    fs::remove_file(lab.path("run/model.safetensors")).unwrap();
    lab.write("run/metrics.jsonl", "{\"epo");
    lab.json(&format!("{TINY} --epochs 2 --out run"));
    lab.assert_same_run("whole", "run");
}

#[test]
fn a_damaged_checkpoint_or_a_strangers_files_are_named_and_left_alone() {
    let lab = Lab::with_data();
    let line = format!("{TINY} --epochs 1 --out run");
    lab.json(&line);
    let (model, mut checkpoint) =
        (lab.read("run/model.safetensors"), lab.read("run/checkpoint.safetensors"));
    *checkpoint.last_mut().unwrap() ^= 1;
    lab.write("run/checkpoint.safetensors", checkpoint);
    lab.refuses(&line, &["checkpoint.safetensors", "checksum"]);
    fs::remove_file(lab.path("run/checkpoint.safetensors")).unwrap();
    lab.refuses(&line, &["checkpoint.safetensors", "missing"]);
    fs::remove_file(lab.path("run/config.toml")).unwrap();
    lab.refuses(&line, &["would overwrite"]);
    assert!(lab.read("run/model.safetensors") == model);
}
