//! Studies on a real Slurm. `SLURM_CONF` names the cluster that `scripts/slurm-cluster` started.
#![cfg(target_os = "linux")]

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Lab, json_of, stderr_of};
use crate::studies::{HOSTILE, lab_with, untimed, wait_for_more_than};

fn slurm(lab: &Lab, program: &str, line: &str) -> String {
    assert!(std::env::var_os("SLURM_CONF").is_some(), "SLURM_CONF is not set");
    let output = lab.command_of(program, line).output().unwrap();
    stderr_of(0, output.clone());
    String::from_utf8(output.stdout).unwrap()
}

/// What the gathering job wrote, once it has left the queue.
fn gathered(lab: &Lab, submitted: &Value, out: &str) -> Value {
    let job = submitted["gather_job"].as_str().unwrap();
    for _ in 0..600 {
        if !slurm(lab, "squeue", "--noheader --format=%A").lines().any(|it| it == job) {
            return untimed(
                serde_json::from_slice(&lab.read(&format!("{out}/results.json"))).unwrap(),
            );
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    panic!("{}", slurm(lab, "squeue", "--long"));
}

#[test]
#[ignore = "needs Slurm"]
fn tasks_that_are_requeued_or_run_out_of_time_carry_on_to_the_same_study() {
    let arm = format!("[arms.{}]\nmethod = 'sam'\nepochs = 2", json!(HOSTILE));
    let lab = lab_with(&format!("epochs = 400\nseeds = [0]\nmethods = ['sgd', 'fsfp']\n{arm}"));
    slurm(&lab, "sinfo", "");
    let whole = untimed(lab.json("study study.toml --out whole"));

    let out = "it's 100%j $(touch pwned)";
    let mut command = lab.command(
        "study study.toml --slurm --partition local --time 10 --threads 1 --jobs 1 --json --out",
    );
    let submitted = json_of(command.arg(out).output().unwrap());
    let array = submitted["array_job"].as_str().unwrap();
    let job = slurm(&lab, "scontrol", &format!("show job {array}_2"));
    assert!(job.contains("TimeLimit=00:10:00") && job.contains("Partition=local"), "{job}");

    // Pre-emption requeues a task from outside; ahead of a time limit, Slurm sends it USR1.
    for (task, run, program, line) in [
        (0, "sgd-seed0", "scontrol", format!("requeue {array}_0")),
        (1, "fsfp-seed0", "scancel", format!("--batch --signal=USR1 {array}_1")),
    ] {
        wait_for_more_than(&lab, &format!("{out}/runs/{run}"), 3);
        slurm(&lab, program, &line);
        assert!(lab.path(out).join(format!("slurm/runs-{array}_{task}.log")).exists());
    }
    assert_eq!(gathered(&lab, &submitted, out), whole);
    for (task, run) in ["sgd-seed0", "fsfp-seed0"].into_iter().enumerate() {
        let log =
            String::from_utf8(lab.read(&format!("{out}/slurm/runs-{array}_{task}.log"))).unwrap();
        assert!(log.contains("interrupted: saved") && log.contains("resuming"), "{log}");
        lab.assert_same_run(&format!("whole/runs/{run}"), &format!("{out}/runs/{run}"));
    }
    let mut files = walkdir::WalkDir::new(lab.path("")).into_iter();
    assert!(!files.any(|it| it.unwrap().file_name() == "pwned"));
}

#[test]
#[ignore = "needs Slurm"]
fn a_job_that_slurm_refuses_is_reported_in_its_words() {
    let lab = lab_with("");
    slurm(&lab, "sinfo", "");
    lab.fails_cleanly(
        1,
        "study study.toml --slurm --partition absent",
        &["Slurm refused", "partition"],
    );
    lab.fails_cleanly(1, "study study.toml --slurm --gpus 1", &["Slurm refused", "gres"]);
}

/// The numbers of a submission's jobs.
fn jobs(submitted: &Value) -> String {
    let arrays = submitted["array_jobs"].as_array().unwrap().iter();
    let jobs: Vec<_> = arrays.chain([&submitted["gather_job"]]).flat_map(Value::as_str).collect();
    jobs.join(" ")
}

#[test]
#[ignore = "needs Slurm"]
fn a_study_is_cut_into_the_sites_arrays_and_no_run_is_queued_twice() {
    let lab = lab_with("epochs = 1\nmethods = ['sgd']\nmeasures = []");
    slurm(&lab, "sinfo", "");
    let line =
        "study study.toml --out s --slurm --sbatch=--hold --jobs 2 --threads 1 --seeds 0,1,2,3,4,5";
    // The cluster allows four tasks in an array.
    let first = lab.json(line);
    assert_eq!(first["array_jobs"].as_array().unwrap().len(), 2);
    assert_eq!(first["tasks"].as_array().unwrap().len(), 6);
    let again = lab.json(line);
    assert_eq!([&again["tasks"], &again["queued"]], [&json!([]), &first["tasks"]]);
    assert_eq!(jobs(&again), "");

    slurm(&lab, "scancel", &format!("{}_1", first["array_jobs"][1].as_str().unwrap()));
    let grown = lab.json(&format!("{line},6"));
    assert_eq!(grown["tasks"], json!(["sgd-seed5", "sgd-seed6"]));
    slurm(&lab, "scontrol", &format!("release {} {}", jobs(&first), jobs(&grown)));
    gathered(&lab, &first, "s");
    assert_eq!(gathered(&lab, &grown, "s")["arms"][0]["runs"], json!({ "finished": 7 }));
}
