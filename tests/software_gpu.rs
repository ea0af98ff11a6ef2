//! The GPU path on a software Vulkan adapter (Mesa's lavapipe). Nothing here says anything of speed.
#![cfg(feature = "gpu")]

use approx::assert_abs_diff_eq;

use crate::harness::{Lab, TINY, json_of, number, stderr_of};
use crate::parity::assert_steps_match_pytorch;

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn each_method_matches_pytorch() {
    assert_steps_match_pytorch("software");
}

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn the_gpu_check_agrees_with_the_cpu_and_learns_in_mixed_precision() {
    let lab = Lab::new();
    let flags = "--model resnet8 --width 8 --batch-size 16 --train-limit 640 --test-limit 128";
    let output = lab
        .command(&format!("check --device software --data fashion {flags} --json"))
        .output()
        .unwrap();
    println!("{}", String::from_utf8_lossy(&output.stdout));
    let report = json_of(output);
    // The logits, then weights and statistics for four methods in two precisions.
    assert_eq!(report["parity"].as_array().unwrap().len(), 17);
    assert_eq!((&report["passed"], &report["precision"]), (&true.into(), &"mixed".into()));
    assert!(number(&report["run"]["last_epoch"]["test_accuracy"]) > 0.4);
    let launches = |index: usize| number(&report["results"][index]["launches_per_step"]);
    assert!(launches(0) < launches(1) && launches(1) < launches(2));
    assert!(lab.path("cache/kernels").read_dir().unwrap().count() > 0);
}

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn device_memory_is_flat_from_the_second_epoch_and_the_cpu_scores_the_model_alike() {
    let lab = Lab::with_data();
    let last = lab
        .json(&format!("{} --method fsfp --epochs 6 --out run", TINY.replace("cpu", "software")));
    let bytes: Vec<f64> = lab.metrics("run").iter().map(|it| number(&it["device_bytes"])).collect();
    assert!(bytes[1] > 0.0 && bytes[2..].iter().all(|&it| it <= bytes[1]), "{bytes:?}");
    let on_cpu = lab.json("eval run --device cpu");
    assert_abs_diff_eq!(number(&on_cpu["nll"]), number(&last["test_nll"]), epsilon = 1e-4);
}

#[test]
#[ignore = "needs a software Vulkan adapter"]
fn auto_never_picks_the_software_adapter() {
    let lab = Lab::with_data();
    assert!(
        lab.json("devices")["devices"].as_array().unwrap().iter().any(|it| it["id"] == "software")
    );
    let output = lab.command(&format!("{} --epochs 1", TINY.replace("cpu", "auto"))).output();
    assert!(!stderr_of(0, output.unwrap()).contains("device: software"));
}
