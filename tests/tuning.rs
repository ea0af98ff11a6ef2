//! Honest tuning: images that are held out, the choice among arms, and scores on other data.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Lab, TINY, fixture, number, records};

const RECORD: usize = 3073;
const SWEEP: &str = r#"
data = "data"
model = "resnet8"
width = 2
batch-size = 8
epochs = 2
validation = 10
select = "validation_nll"
seeds = [0, 1]
measures = []
methods = ["sgd", "sam"]
lr = [0.001, 0.1]
rho = [0.05, 0.5]
"#;

fn swept() -> (Lab, Value) {
    let lab = Lab::with_data();
    lab.write("sweep.toml", SWEEP);
    let comparison = lab.json("study sweep.toml --device cpu --out study");
    (lab, comparison)
}

fn strings(values: &Value, key: &str) -> Vec<String> {
    values.as_array().unwrap().iter().map(|it| it[key].as_str().unwrap().into()).collect()
}

#[test]
fn the_last_images_of_each_class_are_scored_and_never_reach_training() {
    let lab = Lab::with_data();
    let all = records(40, 10, 0);
    let (kept, held) = all.split_at(30 * RECORD);
    let recipe =
        "--epochs 2 --method sam --augment --mixup 1 --label-noise 0.2 --curvature-every 1";
    let last = lab.json(&format!("{TINY} {recipe} --validation 10 --out run"));

    // It is the run on data that lacks those images, and scores them as that scores a test split.
    lab.write("less/data_batch_1.bin", kept);
    lab.write("less/test_batch.bin", held);
    let other =
        lab.json(&format!("{TINY} {recipe} --out other").replace("--data data", "--data less"));
    let weights =
        |run: &str| crate::harness::tensors(&lab.path(format!("{run}/model.safetensors")));
    assert_eq!(weights("run"), weights("other"));
    for score in ["accuracy", "nll", "ece"] {
        assert_eq!(last[format!("validation_{score}")], other[format!("test_{score}")]);
    }
    assert_eq!(last["top_eigenvalue"], other["top_eigenvalue"]);

    for data in ["", "--data data"] {
        let found = lab.json(&format!("sharpness run --device cpu --measure flips {data}"));
        assert_eq!(found["examples"], 30);
    }
    lab.write("data/data_batch_1.bin", [kept, &records(10, 10, 7)].concat());
    lab.refuses(&format!("{TINY} {recipe} --validation 10 --out run"), &["data-digest"]);
}

#[test]
fn a_model_that_trained_on_the_validation_images_is_no_start() {
    let lab = Lab::with_data();
    lab.json(&format!("{TINY} --epochs 1 --validation 10 --out base"));
    lab.json(&format!("{TINY} --epochs 1 --init base --validation 10 --out same"));
    for start in ["base", "base/model.safetensors"] {
        let line = format!("{TINY} --epochs 1 --init {start} --validation 20 --out more");
        lab.refuses(&line, &["was trained on images that --validation 20 holds out"]);
    }
}

#[test]
fn a_run_that_the_images_do_not_fit_stops_no_other_from_being_scored() {
    let lab = Lab::with_data();
    let transformer = "train --device cpu --data data --model vit-tiny --width 8 --heads 2";
    lab.json(&format!("{transformer} --epochs 1 --out runs/a"));
    lab.json(&format!("{TINY} --epochs 1 --out runs/b"));
    let runs = &lab.json("eval runs --device cpu --data data --image-size 16")["runs"];
    assert!(runs[0]["problem"].to_string().contains("must be 32") && runs[1]["nll"].is_f64());
    lab.refuses("eval runs --device cpu --data data --heads 4", &["2 attention heads"]);
}

#[test]
fn only_each_methods_best_arm_meets_the_baseline_and_the_test_split_has_no_say() {
    let (lab, found) = swept();
    let best = |family: &str| {
        let arms = found["arms"].as_array().unwrap().iter();
        let arms = arms.filter(|arm| arm["method"].as_str().unwrap().starts_with(family));
        let loss = |arm: &&Value| number(&arm["metrics"]["validation_nll"]["mean"]);
        arms.min_by(|a, b| loss(a).total_cmp(&loss(b))).unwrap()["method"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!(strings(&found["selections"], "chosen"), [best("sgd"), best("sam")]);
    assert_eq!(found["arms"].as_array().unwrap().len(), 6);
    for difference in found["comparisons"].as_array().unwrap() {
        assert_eq!([&difference["method"], &difference["baseline"]], [&best("sam"), &best("sgd")]);
    }
    let text = lab.text("compare study");
    assert!(text.contains("The mean validation NLL chose SGD (lr = "), "{text}");
    lab.json("report study/report.html --out again.html");
    assert!(String::from_utf8(lab.read("again.html")).unwrap().contains("from 4 settings"));

    lab.write("data/test_batch.bin", records(10, 10, 5));
    let other = lab.json("study sweep.toml --device cpu --out other");
    assert_ne!(other["comparisons"], found["comparisons"]);
    assert_eq!(other["selections"], found["selections"]);
}

#[test]
fn a_setting_that_files_omit_at_its_default_still_pairs_like_with_like() {
    let lab = Lab::with_data();
    let common = SWEEP.split("validation").next().unwrap();
    lab.write(
        "s.toml",
        format!("{common}seeds = [0]\nmeasures = []\nmethods = ['sgd', 'sam']\ncutout = [0, 8]"),
    );
    let arms = &lab.json("study s.toml --device cpu --out study")["arms"];
    let baselines = Vec::from_iter((2..4).map(|arm| arms[arm]["baseline"].clone()));
    assert_eq!(baselines, ["sgd-cutout=0", "sgd-cutout=8"]);

    for (run, flags) in [("a", ""), ("b", "--optimizer adamw --lr 0.1 --weight-decay 5e-4")] {
        lab.json(&format!("{TINY} --epochs 1 {flags} --out runs/{run}"));
    }
    let arms = strings(&lab.json("compare runs")["arms"], "method");
    assert_eq!(arms, ["sgd-optimizer=sgd", "sgd-optimizer=adamw"]);
}

#[test]
fn scores_on_other_data_become_metrics_of_the_runs_that_they_are_of() {
    let (lab, _) = swept();
    for (name, seed) in [("fog", 3), ("snow", 4)] {
        lab.write(format!("{name}/data_batch_1.bin"), records(10, 10, 2));
        lab.write(format!("{name}/test_batch.bin"), records(20, 10, seed));
    }
    let before = lab.contents();
    assert_eq!(
        lab.json("eval study --device cpu --data fog")["runs"].as_array().unwrap().len(),
        12
    );
    assert!(lab.contents() == before);

    lab.json("eval study --device cpu --data fog --as fog");
    let found: Value = serde_json::from_slice(&lab.read("study/results.json")).unwrap();
    for run in found["runs"].as_array().unwrap() {
        let alone = lab.json(&format!(
            "eval study/runs/{} --device cpu --data fog",
            run["run"].as_str().unwrap()
        ));
        for score in ["accuracy", "nll", "ece"] {
            assert_eq!(run["metrics"][format!("fog_{score}")], alone[score]);
        }
    }
    assert!(strings(&found["comparisons"], "metric").contains(&"fog_nll".into()));
    let page = String::from_utf8(lab.read("study/report.html")).unwrap();
    assert!(
        page.contains("20 test images of fog") && !page.contains(lab.path("").to_str().unwrap())
    );

    let first = "study/runs/sgd-lr=0.001-seed0";
    lab.json(&format!("eval {first} --device cpu --data snow --as fog"));
    let run = &lab.json("compare study")["runs"][0];
    assert!(
        run["metrics"]["fog_nll"].is_null() && run["problem"].to_string().contains("other images")
    );

    fs::remove_file(lab.path(format!("{first}/metrics.jsonl"))).unwrap();
    fs::remove_file(lab.path(format!("{first}/checkpoint.safetensors"))).unwrap();
    let runs = lab.json("eval study --device cpu --data snow --as snow")["runs"].clone();
    let problems = runs.as_array().unwrap().iter().filter(|run| !run["problem"].is_null());
    assert_eq!(
        Vec::from_iter(problems.map(|run| &run["problem"])),
        [&json!("it has not finished")]
    );
    for (name, cause) in [("test", "its own"), ("../up", "a letter or a digit")] {
        lab.fails_cleanly(2, &format!("eval study --device cpu --data fog --as {name}"), &[cause]);
    }
}

#[test]
fn a_tuned_study_in_format_1_opens_with_its_choice_its_scores_and_its_measures() {
    let lab = Lab::new();
    lab.copy_in(&fixture("tuned-format-1"), "study");
    let stored: Value = serde_json::from_slice(&lab.read("study/results.json")).unwrap();
    let found = lab.json("compare study");
    assert_eq!(found["selections"], stored["selections"]);
    assert_eq!(found["runs"], stored["runs"]);
    for metric in ["validation_nll", "fog_ece", "worst_case_sharpness", "spectrum_trace"] {
        assert!(found["runs"][0]["metrics"][metric].is_f64(), "{metric}");
    }
}

#[test]
fn a_setting_that_cannot_be_used_is_refused_by_name_before_anything_is_written() {
    let lab = Lab::with_data();
    let train = "train --device cpu --data data --epochs 2 --batch-size 8 --out run";
    for (flags, cause) in [
        ("--sam-batch 4", "sam-batch does not apply to sgd"),
        ("--method sam --sam-batch 9", "sam-batch must be at most the batch-size of 8"),
        ("--method sam --sam-batch 1 --model vgg16 --image-size 16", "Raise sam-batch"),
        ("--optimizer nesterov --momentum 0", "nesterov needs a momentum"),
        ("--optimizer adam", "choose from sgd, nesterov, adamw"),
        ("--warmup 3", "warmup must be at most the 2 epochs"),
        ("--cutout 33", "cutout must be at most the images' 32 pixels"),
        ("--mixup -1", "mixup must be"),
        ("--label-smoothing 1", "label-smoothing must be"),
        ("--validation 31", "at most 30 can be held out"),
        ("--model wrn15-4", "the depth is 10, 16, 22"),
        ("--model wrn202-64", "parameters; the limit is"),
        ("--model vit-tiny --width 64 --heads 3", "multiple of its 3 heads"),
        ("--model vit-tiny --heads 5", "multiple of its 5 heads"),
        ("--model vit-tiny --image-size 64", "image-size must be 32 for vit-tiny"),
        ("--model vit-tiny --activation silu", "--activation does not apply to a vit-tiny"),
        ("--model wrn16-4 --stem-pool max", "--stem-pool does not apply to a wrn16-4"),
        ("--heads 3", "--heads does not apply to a resnet18"),
    ] {
        lab.fails_cleanly(2, &format!("{train} {flags}"), &[cause]);
    }
    lab.write("sweep.toml", SWEEP);
    for (flags, cause) in [
        ("--select test_accuracy", "chosen on the test images"),
        ("--validation 0", "holds none out"),
        ("--measures path", "needs a second model"),
        ("--cutout 33", "cutout must be"),
    ] {
        lab.fails_cleanly(
            2,
            &format!("study sweep.toml --device cpu --out study {flags}"),
            &[cause],
        );
    }
    lab.write("plain.toml", "data = 'data'\nmethods = ['sgd']\nsam-batch = 4");
    lab.fails_cleanly(2, "study plain.toml --out study", &["`sam-batch` does not apply"]);
}

#[test]
fn a_path_is_kept_for_each_end_and_needs_a_model_that_fits() {
    let lab = Lab::with_data();
    for (run, flags) in [("a", ""), ("b", "--seed 1"), ("c", "--seed 2"), ("d", "--mean 0 --std 1")]
    {
        lab.json(&format!("{TINY} --epochs 1 {flags} --out {run}"));
    }
    lab.json(&format!("{TINY} --epochs 1 --out wide").replace("--width 2", "--width 3"));
    let path = "sharpness a --device cpu --measure path --points 3";
    for end in ["b", "c/model.safetensors"] {
        let found = lab.json(&format!("{path} --to {end} --plot path.svg"));
        let own = lab.json(&format!("eval {end} --device cpu --data data --split train"));
        assert_eq!(
            [&found["path"]["losses"][0], &found["path"]["losses"][2]],
            [&found["base_loss"], &own["nll"]]
        );
    }
    assert!(String::from_utf8(lab.read("path.svg")).unwrap().contains("Between two models"));
    assert_eq!(lab.json("report a --out a.html")["runs"].as_u64(), Some(1));
    assert_eq!(String::from_utf8(lab.read("a.html")).unwrap().matches(r#""to":""#).count(), 2);
    lab.refuses(&format!("{path} --to d"), &["another normalisation"]);
    lab.refuses(&format!("{path} --to wide"), &["of width 2", "of width 3"]);
    lab.refuses(path, &["Name it with --to"]);
    lab.refuses("sharpness a --to b", &["Add --measure path"]);
}
