//! The GPU path on a software Vulkan adapter (Mesa's lavapipe). Nothing here says anything of speed.
#![cfg(feature = "gpu")]

use approx::assert_abs_diff_eq;

use crate::harness::{Lab, TINY, json_of, number, stderr_of, tensors};

/// Each size of network and batch has kernels to compile, so all parts share one.
const SIZE: &str =
    "--device software --data fashion --model resnet8 --width 4 --batch-size 16 --test-limit 128";

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn the_gpu_path() {
    let lab = Lab::new();
    agrees_with_the_cpu_and_learns_in_mixed_precision(&lab);
    keeps_its_memory_flat_and_saves_what_the_cpu_scores_alike(&lab);
    repeats_a_run_bit_for_bit(&lab);
    skips_and_counts_steps_that_overflow(&lab);
    measures_as_the_cpu_does(&lab);
    runs_a_study(&lab);
    keeps_a_runs_kernel_unless_told_otherwise(&lab);
    profiles_each_kernel_and_counts_the_same_without_running(&lab);
    refuses_a_step_that_cannot_fit(&lab);
}

fn agrees_with_the_cpu_and_learns_in_mixed_precision(lab: &Lab) {
    let mut check = lab.command(&format!("check {SIZE} --train-limit 480 --json"));
    let output = check.stderr(std::process::Stdio::inherit()).output().unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    let report = json_of(output);
    // The logits, four parts of the layers in both precisions, twelve methods, and two mixed cases.
    assert_eq!(report["parity"].as_array().unwrap().len(), 23);
    assert_eq!((&report["passed"], &report["precision"]), (&true.into(), &"mixed".into()));
    assert_eq!(report["kernel"], "mma8x8x8-64x32");
    let launches = |index: usize| number(&report["results"][index]["launches_per_step"]);
    assert_eq!(launches(1) - launches(0), 7.0, "what FSFP adds to SGD");
    assert!(launches(1) < launches(2));
}

fn keeps_its_memory_flat_and_saves_what_the_cpu_scores_alike(lab: &Lab) {
    // The runtime keeps the arguments of its latest 512 distinct launches, and FSFP's noise has a new
    // key each step. That fills by a few hundred bytes a step, and stops; a leaked tensor is larger.
    for (method, bytes_a_step) in [("sam", 0.0), ("fsfp", 2048.0)] {
        let flags = format!("--method {method} --schedule constant --epochs 5 --out {method}");
        let last = lab.json(&format!("train {SIZE} --train-limit 48 {flags}"));
        let metrics = lab.metrics(method);
        let growth = |name: &str| number(&metrics[4][name]) - number(&metrics[1][name]);
        assert!(growth("device_bytes") <= 9.0 * bytes_a_step, "{metrics:?}");
        // The allocator reserves whole pages, and may need one more to fit the same tensors.
        assert!(
            growth("device_reserved_bytes") < number(&metrics[1]["device_reserved_bytes"]) / 2.0,
            "{metrics:?}"
        );
        let on_cpu = lab.json(&format!("eval {method} --device cpu"));
        assert_abs_diff_eq!(number(&on_cpu["nll"]), number(&last["test_nll"]), epsilon = 1e-4);
    }
}

fn repeats_a_run_bit_for_bit(lab: &Lab) {
    let flags = "--method sam --schedule constant --epochs 5 --out again";
    lab.json(&format!("train {SIZE} --train-limit 48 {flags}"));
    let [first, second] =
        ["sam", "again"].map(|run| tensors(&lab.path(run).join("model.safetensors")));
    assert!(first == second);
}

fn skips_and_counts_steps_that_overflow(lab: &Lab) {
    // This radius takes SAM's second pass out of f16's range.
    let flags = "--init sam --method sam --rho 1e9 --precision mixed --epochs 1 --out skipped";
    let last = lab.json(&format!("train {SIZE} --train-limit 48 {flags}"));
    assert_eq!((number(&last["skipped_steps"]), number(&last["loss_scale"])), (3.0, 128.0));
    let [before, after] =
        ["sam", "skipped"].map(|run| tensors(&lab.path(run).join("model.safetensors")));
    assert!(before.keys().all(|name| name.ends_with("tracked") || before[name] == after[name]));
}

fn measures_as_the_cpu_does(lab: &Lab) {
    let line = "sharpness sam --train-limit 16 --measure absolute,adaptive,hessian --samples 2 --iterations 4 --again";
    let [gpu, cpu] = ["software", "cpu"].map(|it| lab.json(&format!("{line} --device {it}")));
    for place in [
        "/base_loss",
        "/absolute/losses/1",
        "/adaptive/value",
        "/hessian/top_eigenvalue",
        "/hessian/trace",
    ] {
        let [gpu, cpu] = [&gpu, &cpu].map(|it| number(it.pointer(place).unwrap()));
        assert!((gpu / cpu - 1.0).abs() < 0.01, "{place}: {gpu} against {cpu}");
    }
}

fn runs_a_study(lab: &Lab) {
    let line = format!(
        "study demo {SIZE} --train-limit 48 --epochs 1 --method sgd --seed 0 --samples 1 --image-size 32 --kernel fma-64x64 --out study"
    );
    assert!(number(&lab.json(&format!("{line} --dry-run"))["device_memory_bytes"]) > 0.0);
    assert!(lab.json(&line)["runs"][0]["metrics"]["absolute_sharpness"].is_number());
    assert!(lab.config("study/runs/sgd-seed0")["device"].as_str().unwrap().starts_with("software"));
    assert_eq!(lab.config("study/runs/sgd-seed0")["kernel"].as_str(), Some("fma-64x64"));
}

fn keeps_a_runs_kernel_unless_told_otherwise(lab: &Lab) {
    let line = format!("train {SIZE} --train-limit 48 --epochs 1 --method sgd --out kept");
    // A run that was stopped before its first checkpoint has only its settings.
    let resume = |from: &str, flags: &str| {
        let config = lab.read(&format!("{from}/config.toml"));
        let _ = std::fs::remove_dir_all(lab.path("kept"));
        std::fs::create_dir(lab.path("kept")).unwrap();
        std::fs::write(lab.path("kept/config.toml"), config).unwrap();
        stderr_of(0, lab.command(&format!("{line} {flags}")).output().unwrap())
    };
    assert_eq!(lab.config("sam")["kernel"].as_str(), Some("fma-128x64"));
    let said = resume("study/runs/sgd-seed0", "");
    assert!(said.contains("kernel: fma-64x64\n"), "{said}");
    let said = resume("kept", "--kernel fma-128x64");
    assert!(said.contains("kernel: fma-128x64, where this run had fma-64x64"), "{said}");
    let config = lab.config("kept");
    let latest = config["resumed"].as_array().unwrap().last().unwrap();
    assert_eq!(
        [&config["kernel"], &latest["kernel"]].map(|it| it.as_str().unwrap()),
        ["fma-64x64", "fma-128x64"]
    );

    let said = resume("kept", "--kernel retime");
    assert_eq!(
        said.lines().filter(|line| line.contains(" fma-") && line.ends_with(" ms")).count(),
        2,
        "{said}"
    );
    let said = stderr_of(2, lab.command(&format!("{line} --kernel best")).output().unwrap());
    assert!(said.contains("has no kernel `best`") && said.contains("fma-64x64"), "{said}");
}

fn profiles_each_kernel_and_counts_the_same_without_running(lab: &Lab) {
    let line = "bench --device software --model resnet8 --width 4 --batch-size 16 --method fsfp";
    let [timed, counted] =
        ["--profile --steps 1", "--count"].map(|it| lab.json(&format!("{line} {it}")));
    let launches = number(&timed["results"][0]["launches_per_step"]);
    let [timed, counted] = [&timed, &counted].map(|report| &report["profiles"][0]);
    let kernels = timed["kernels"].as_array().unwrap();
    let total = |key: &str| kernels.iter().map(|kernel| number(&kernel[key])).sum::<f64>();
    assert_abs_diff_eq!(total("share"), 1.0, epsilon = 1e-9);
    assert_eq!([total("launches"), number(&counted["launches"])], [launches; 2]);
    assert!(timed["clock"] == "device" && number(&timed["host_seconds"]) > 0.0);
    assert!(counted["device_seconds"].is_null() && counted["bytes"] == timed["bytes"]);
    // Of 16 rows of 100 classes, the logits come in, and probabilities, targets and gradients go out.
    // Each row also has a label, a loss and a hit.
    let loss = kernels.iter().find(|kernel| kernel["name"] == "cross_entropy_rows").unwrap();
    assert_eq!(loss["bytes"], 4 * 16 * (4 * 100 + 3));
}

fn refuses_a_step_that_cannot_fit(lab: &Lab) {
    let line = "train --device software --data fashion --model resnet50 --width 256 --out large";
    let output = lab.command(&format!("{line} --image-size 224 --batch-size 1000")).output();
    assert!(stderr_of(2, output.unwrap()).contains("Lower --batch-size"));
    assert!(!lab.path("large").exists());
}

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn the_other_networks_and_recipes_train_as_on_the_cpu() {
    let lab = Lab::with_data();
    let size = "--data data --train-limit 16 --test-limit 8 --batch-size 8 --epochs 1";
    for (model, recipe) in [
        ("wrn10-1", "--width 4 --optimizer nesterov --cutout 8 --clip-norm 0.5 --method sam"),
        ("preact-resnet18", "--width 2 --mixup 1 --label-smoothing 0.1"),
        ("vit-tiny", "--width 6 --optimizer adamw --warmup 1 --method sam --sam-batch 4"),
    ] {
        let [gpu, cpu] = ["software", "cpu"].map(|device| {
            let flags = format!("--device {device} --precision f32 --out {model}-{device}");
            lab.json(&format!("train {size} --model {model} {recipe} {flags}"))
        });
        for figure in ["train_loss", "test_nll"] {
            assert_abs_diff_eq!(number(&gpu[figure]), number(&cpu[figure]), epsilon = 1e-3);
        }
    }
}

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn auto_never_picks_the_software_adapter() {
    let lab = Lab::with_data();
    let listed = lab.json("devices");
    let software = listed["devices"].as_array().unwrap().iter().find(|it| it["id"] == "software");
    let software = software.unwrap();
    assert_eq!(software["kernel"], "mma8x8x8-64x32");
    assert!(software["kernels"].as_array().unwrap().contains(&"mma16x16x16-128x64".into()));
    let output = lab.command(&format!("{} --epochs 1", TINY.replace("cpu", "auto"))).output();
    assert!(!stderr_of(0, output.unwrap()).contains("device: software"));
}

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn a_resnet18_step_of_fsfp_takes_at_most_220_launches_by_our_count_and_the_runtimes() {
    let lab = Lab::new();
    let size = "--model resnet18 --width 4 --batch-size 2 --precision mixed";
    let mut bench =
        lab.command(&format!("bench --device software {size} --method fsfp --steps 1 --json"));
    bench.env("CUBECL_DEBUG_LOG", "log").env("CUBECL_DEBUG_OPTION", "profile-medium");
    let counted = number(&json_of(bench.output().unwrap())["results"][0]["launches_per_step"]);
    assert!(counted <= 220.0, "{counted}");
    // The runtime sums up at each wait for the device, as `| Total | time | kernels | 100 % |`.
    let log = String::from_utf8(lab.read("log")).unwrap();
    let total = log.lines().rfind(|line| line.starts_with("| Total")).unwrap();
    assert_eq!(total.split('|').nth(3).unwrap().trim().parse(), Ok(counted));
}
