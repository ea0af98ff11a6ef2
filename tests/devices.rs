//! `--device auto` where Vulkan has no driver, with and without an NVIDIA card.
#![cfg(target_os = "linux")]

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Output;

use crate::harness::{Lab, TINY, json_of, stderr_of};

/// With only the lab's own programs, and none of this machine's drivers or allocations.
fn run(lab: &Lab, line: &str, variables: &[(&str, &str)]) -> Output {
    let no_drivers =
        ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, lab.path("none.json")));
    let mut command = lab.command(line);
    command.envs(no_drivers).env("PATH", lab.path("bin"));
    command.env_remove("CUDA_VISIBLE_DEVICES").env_remove("SLURM_JOB_ID");
    command.envs(variables.iter().copied()).output().unwrap()
}

fn train(device: &str) -> String {
    format!("{} --epochs 1 --out run", TINY.replace("cpu", device))
}

fn lab_with_a_card() -> Lab {
    let lab = Lab::with_data();
    lab.write("bin/nvidia-smi", "#!/bin/sh\necho 'GPU-5a1e, 550.54.15, [N/A], Tesla T4'\n");
    set_permissions(lab.path("bin/nvidia-smi"), Permissions::from_mode(0o755)).unwrap();
    lab
}

fn assert_uses_the_cpu(lab: &Lab, variables: &[(&str, &str)]) {
    let log = stderr_of(0, run(lab, &train("auto"), variables));
    assert!(log.contains("no usable GPU") && log.contains("device: cpu"), "{log}");
    let listed = json_of(run(lab, "devices --json", variables));
    assert_eq!((&listed["auto"], &listed["devices"][0]["id"]), (&"cpu".into(), &"cpu".into()));
}

#[test]
fn without_a_gpu_auto_says_so_and_uses_the_cpu() {
    let lab = Lab::with_data();
    assert_uses_the_cpu(&lab, &[]);
    stderr_of(2, run(&lab, "check --data data", &[]));
}

#[test]
#[cfg(feature = "gpu")]
fn an_allotted_card_without_its_vulkan_driver_is_refused_with_the_remedy() {
    let lab = lab_with_a_card();
    let in_a_job = [("SLURM_JOB_ID", "7"), ("CUDA_VISIBLE_DEVICES", "0")];
    let study = "study demo --device auto --out study".to_owned();
    for (line, variables) in
        [(train("auto"), &[][..]), (train("gpu"), &in_a_job), (study, &in_a_job)]
    {
        let before = lab.contents();
        let message = stderr_of(2, run(&lab, &line, variables));
        for part in ["Tesla T4", "libnvidia-gl-550", "NVIDIA_DRIVER_CAPABILITIES", "--device cpu"] {
            assert!(message.contains(part), "{message}");
        }
        assert!(lab.contents() == before, "`{line}` left files");
    }
    assert!(json_of(run(&lab, "devices --json", &[]))["auto"].is_null());
    assert!(stderr_of(0, run(&lab, &train("cpu"), &in_a_job)).contains("device: cpu"));
}

#[test]
fn a_card_that_is_not_for_this_process_stops_nothing() {
    let lab = lab_with_a_card();
    assert_uses_the_cpu(&lab, &[("CUDA_VISIBLE_DEVICES", "")]);
    assert_uses_the_cpu(&lab, &[("SLURM_JOB_ID", "7")]);
    if cfg!(not(feature = "gpu")) {
        assert_uses_the_cpu(&lab, &[]);
    }
}
