//! The trainer as a library, with a method that flatlab does not know.

use flatlab::device::Compute;
use flatlab::run::{RunSettings, train};
use flatlab_shared::method::Method;
use flatlab_shared::setting::{Declared, Limit};
use flatlab_shared::step::Hyperparameter;

use crate::harness::Lab;

const GAIN: Hyperparameter =
    Hyperparameter { key: "gain", default: 1.0, limit: Limit::POSITIVE, help: "" };

/// Without weight decay, a gain of 2 is exactly SGD at twice the learning rate.
const AMPLIFIED: Method = Method::new("amplified", &[], |step| {
    let pass = step.forward();
    step.backward(pass) * GAIN.of(step.recipe)
})
.with_hyperparameters(&[GAIN]);

const SMALL: [(&str, &str); 7] = [
    ("data", "fashion"),
    ("train-limit", "40"),
    ("test-limit", "20"),
    ("model", "resnet8"),
    ("width", "2"),
    ("epochs", "2"),
    ("weight-decay", "0"),
];

fn amplified(lab: &Lab, gain: &str, seed: u64, out: &str) -> anyhow::Result<()> {
    let settings = RunSettings::of(AMPLIFIED).with(SMALL)?.with([("gain", gain)])?;
    train(&settings, seed, &Compute::cpu(), &lab.path(out)).map(drop)
}

#[test]
fn an_outside_method_trains_by_its_own_setting_which_resuming_checks() {
    let lab = Lab::new();
    amplified(&lab, "2", 0, "own").unwrap();
    let flags = SMALL.map(|(key, value)| format!("--{key} {value}")).join(" ");
    lab.json(&format!("train {flags} --lr 0.2 --device cpu --out sgd"));
    assert_eq!(lab.read("own/model.safetensors"), lab.read("sgd/model.safetensors"));

    amplified(&lab, "2.0", 0, "own").unwrap();
    for (gain, expected) in [("3", "gain was 2.0, and is now 3.0"), ("0", "gain must be a finite")]
    {
        let refusal = amplified(&lab, gain, 0, "own").unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn the_command_line_compares_an_outside_methods_runs_by_that_setting() {
    let lab = Lab::new();
    for (gain, seed) in [("1", 0), ("1", 1), ("2", 0), ("2", 1)] {
        amplified(&lab, gain, seed, &format!("runs/{gain}-{seed}")).unwrap();
    }
    let comparison = lab.json("compare runs --baseline amplified-gain=1");
    let arms = comparison["arms"].as_array().unwrap();
    let names: Vec<_> = arms.iter().map(|arm| arm["method"].as_str().unwrap()).collect();
    assert_eq!(names, ["amplified-gain=1", "amplified-gain=2"]);

    lab.json("report runs --baseline amplified-gain=1");
    let page = String::from_utf8(lab.read("report.html")).unwrap();
    assert!(page.contains(r#""gain":"2""#) && !page.contains(r#""lambda":"#));
    assert!(page.contains("needs the program that defines it"));
}

#[test]
fn a_run_resumes_after_its_method_gains_a_setting_unless_that_leaves_its_default() {
    let lab = Lab::new();
    let before = Method::new("amplified", &[], |step| {
        let pass = step.forward();
        step.backward(pass)
    });
    let settings = RunSettings::of(before).with(SMALL).unwrap();
    train(&settings, 0, &Compute::cpu(), &lab.path("run")).unwrap();
    amplified(&lab, "1", 0, "run").unwrap();
    let refusal = amplified(&lab, "2", 0, "run").unwrap_err().to_string();
    assert!(refusal.contains("gain was 1.0, and is now 2.0"), "{refusal}");
}
