//! Runs, studies and pages that earlier releases wrote. These fixtures are never regenerated.

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};

use crate::harness::{Lab, fixture, number, stderr_of};

/// What made `fixtures/run-format-1`, which SIGTERM stopped part-way through its second epoch.
const FORMAT_1: &str = "train --device cpu --data fashion --train-limit 400 --test-limit 50 --model resnet8 \
                        --width 2 --method fsfp --epochs 2 --batch-size 20 --lr 0.001 --augment --label-noise 0.1";

#[test]
fn a_run_in_format_1_evaluates_and_resumes() {
    let lab = Lab::new();
    lab.copy_in(&fixture("run-format-1"), "old");
    let stored = lab.metrics("old");
    let scores = lab.json("eval old --device cpu");
    assert_abs_diff_eq!(number(&scores["nll"]), number(&stored[0]["test_nll"]), epsilon = 1e-5);

    // Another processor rounds differently, but a changed random stream would show.
    let [resumed, fresh] = ["old", "new"].map(|out| lab.json(&format!("{FORMAT_1} --out {out}")));
    assert_eq!(lab.metrics("old")[..1], stored);
    for name in ["train_loss", "test_nll", "r_flat"] {
        assert_abs_diff_eq!(number(&resumed[name]), number(&fresh[name]), epsilon = 1e-4);
    }
}

#[test]
fn runs_that_ended_in_format_1_keep_their_predictions_or_their_divergence() {
    // They are without their weights, for size.
    let lab = Lab::new();
    lab.copy_in(&fixture("endings-format-1"), "old");
    lab.json("report old/finished old/diverged");
    let runs = crate::reports::data(&lab, "report.html")["runs"].take();
    let stored: Value = serde_json::from_slice(&lab.read("old/finished/predictions.json")).unwrap();
    assert_eq!(runs[0]["predictions"], stored);
    assert_eq!([&runs[1]["status"], &runs[1]["problem"]], ["diverged", "in epoch 0"]);

    lab.write("old/finished/predictions.json", "{");
    let told = stderr_of(0, lab.command("report old/finished").output().unwrap());
    assert!(told.contains("predictions.json is damaged"), "{told}");
}

#[test]
fn a_run_from_a_later_format_is_refused_as_such() {
    let lab = Lab::new();
    lab.write("run/config.toml", "format = 999");
    lab.refuses("eval run", &["format 999", "newer flatlab"]);
    lab.write("run/config.toml", "format = -999");
    lab.refuses("eval run", &["invalid value", "-999"]);
}

#[test]
fn a_study_in_format_1_keeps_its_figures_and_measures_and_carries_on() {
    // Its own `study.toml` made it, with `--shard 0/2`.
    let lab = Lab::new();
    lab.copy_in(&fixture("study-format-1"), "old");
    let stored: Value = serde_json::from_slice(&lab.read("old/results.json")).unwrap();
    let found = lab.json("compare old");
    for (index, run) in stored["runs"].as_array().unwrap().iter().enumerate() {
        for key in ["method", "seed", "status"] {
            assert_eq!(found["runs"][index][key], run[key]);
        }
        for (name, value) in run["metrics"].as_object().unwrap() {
            // Its tables have the final model's accuracy as the training accuracy, and in the gap.
            let name = name.replace("train_accuracy", "final_train_accuracy");
            if name != "gap" {
                assert_eq!(&found["runs"][index]["metrics"][&name], value, "{name}");
            }
        }
    }
    let line = "sharpness old/runs/sgd-seed0 --device cpu --measure absolute,hessian,slice --samples 2 --iterations 3";
    assert!(
        stderr_of(0, lab.command(line).output().unwrap()).contains("3 of 3 were measured before")
    );
    let log = stderr_of(0, lab.command("study old/study.toml --out old").output().unwrap());
    assert!(log.contains("1 of 2 runs to do"), "{log}");
}

#[test]
fn a_study_from_a_later_format_is_refused_and_left_alone() {
    let lab = Lab::new();
    lab.write("new/study.json", r#"{"format": 999}"#);
    lab.refuses("compare new", &["format 999", "newer flatlab"]);
    lab.refuses("study demo --device cpu --out new", &["format 999"]);
    assert_eq!(lab.read("new/study.json"), br#"{"format": 999}"#);
}

#[test]
fn a_result_in_format_1_keeps_all_that_it_holds_in_a_new_page() {
    // A page with its styles and viewer cut out, for size.
    let lab = Lab::new();
    lab.copy_in(&fixture("report-format-1.html"), "old.html");
    lab.json("report old.html");
    let [stored, found] = ["old.html", "report.html"].map(|it| crate::reports::data(&lab, it));
    for key in ["baseline", "metrics", "notes", "reproductions"] {
        assert_eq!(found[key], stored[key], "{key}");
    }
    for (index, run) in stored["runs"].as_array().unwrap().iter().enumerate() {
        for (key, value) in run.as_object().unwrap() {
            assert_eq!(&found["runs"][index][key], value, "{key}");
        }
    }
}

#[test]
fn dynamics_in_format_1_open_and_a_leave_one_out_study_keeps_its_plan() {
    // The study is without its weights, for size.
    let lab = Lab::new();
    lab.copy_in(&fixture("dynamics-format-1"), "old");
    lab.json("report old/orbit.json old/bifurcation.json old/linear.json old/stability.json");
    let found = crate::reports::data(&lab, "report.html")["dynamics"].take();
    let stored = |name: &str| -> Value {
        serde_json::from_slice(&lab.read(&format!("old/{name}.json"))).unwrap()
    };
    for (list, name) in [("orbits", "orbit"), ("diagrams", "bifurcation"), ("linear", "linear")] {
        for (key, value) in stored(name).as_object().unwrap().iter().skip(2) {
            assert_eq!(&found[list][0][key], value, "{name}: {key}");
        }
    }
    assert_eq!(found["series"], stored("stability")["series"]);

    let beta = number(&lab.json("dynamics stability old/study")["beta"]);
    assert_abs_diff_eq!(beta, 0.0021839771909895056, epsilon = 1e-12);
    let planned = lab.json("study old/study/study.toml --out old/study --dry-run");
    assert!(planned["runs"].as_array().unwrap().iter().all(|it| it["epochs_left"] == 0));
}

#[test]
fn logged_runs_in_format_1_keep_their_endings_curves_and_measures() {
    let lab = Lab::new();
    lab.copy_in(&fixture("logged-format-1"), "old");
    lab.json("report old/finished old/killed old/failed");
    let runs = crate::reports::data(&lab, "report.html")["runs"].take();
    assert_eq!([&runs[1]["status"], &runs[1]["problem"]], ["unfinished", "after epoch 1"]);
    assert_eq!(runs[1]["log"]["curves"]["train_loss"], json!([[0.0, 5.0], [1.0, 3.5]]));
    assert_eq!([&runs[2]["status"], &runs[2]["problem"]], ["failed", "MemoryError: out of memory"]);

    let file = "old/finished/flatlab-run.json";
    let stored: Value = serde_json::from_slice(&lab.read(file)).unwrap();
    let (measures, metrics) = (&stored["measures"], &runs[0]["metrics"]);
    assert_eq!([&metrics["test_accuracy"], &metrics["seconds_per_epoch"]], [0.5, 4.0]);
    assert_eq!(metrics["absolute_sharpness"], measures[1]["found"]["value"]);
    assert_eq!(metrics["top_eigenvalue"], measures[2]["found"]["top_eigenvalue"]);
    assert_eq!(runs[0]["scans"][0]["offsets"], measures[3]["found"]["offsets"]);
    assert_eq!(runs[0]["draws"][1]["radius"], measures[4]["settings"]["radius"]);
    assert_eq!(metrics["test_ece"], measures[5]["scores"]["ece"]);
    assert_eq!(runs[0]["predictions"], measures[5]["predictions"]);
    assert_eq!(runs[0]["settings"]["optimizer.betas"], "[0.9,0.99]");

    lab.write(file, r#"{"format": 999}"#);
    let problem = lab.json("compare old/finished")["runs"][0]["problem"].to_string();
    assert!(problem.contains("newer flatlab"), "{problem}");
}
