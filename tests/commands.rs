//! `demo`, `devices`, `bench`, and what all commands share.

use serde_json::{Value, json};

use crate::harness::{Lab, number, stderr_of};

#[test]
fn the_demo_trains_three_methods_on_five_seeds_well_past_chance() {
    let lab = Lab::new();
    let found = lab.json("demo --device cpu --out demo");
    let table = lab.text("demo --device cpu --out demo");
    for (index, method) in ["sgd", "fsfp", "sam"].into_iter().enumerate() {
        let last = |seed| lab.metrics(&format!("demo/runs/{method}-seed{seed}")).pop().unwrap();
        let accuracies = [0, 1, 2, 3, 4].map(|seed| number(&last(seed)["test_accuracy"]));
        assert!(accuracies.iter().all(|&it| it > 0.5), "{table}");
        assert_eq!(found["arms"][index]["metrics"]["test_accuracy"]["values"], json!(accuracies));
        let mean = format!(" {:.2} ±", accuracies.iter().sum::<f64>() / 0.05);
        let is_its = |row: &str| row.starts_with(&method.to_uppercase()) && row.contains(&mean);
        assert!(table.lines().any(is_its), "{table}");
    }
    let tests = found["comparisons"].as_array().unwrap().iter();
    let widths = tests
        .filter(|it| it["metric"] == "test_accuracy")
        .map(|it| number(&it["interval"][1]) - number(&it["interval"][0]));
    // Another processor's rounding gives other runs, so this leaves room beyond the usual ±3 points.
    assert_eq!(widths.filter(|&width| width <= 0.10).count(), 2, "{table}");
}

#[test]
fn bench_reports_each_method_asked_for() {
    let report = Lab::new().json(
        "bench --device cpu --model resnet8 --width 2 --batch-size 4 --steps 2 --method asam,sgd",
    );
    let results = report["results"].as_array().unwrap();
    assert!(results.iter().map(|it| &it["method"]).eq(["asam", "sgd"].map(Value::from).iter()));
    assert!(
        results
            .iter()
            .all(|it| number(&it["images_per_second"]) > 0.0
                && it.get("launches_per_step").is_none())
    );
}

#[test]
fn with_json_a_failure_is_one_object_too() {
    let output = Lab::new().command("eval absent --json").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(stderr_of(2, output).contains(report["error"].as_str().unwrap()));
}
