//! `report`: what goes into a page, and what stays out. `tests/browser` looks at the pages.

use std::fs;

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};

use crate::harness::{Lab, TINY, fixture, number, stderr_of};
use crate::studies::{HOSTILE, SMALL, lab_with};

const TABLE: &str = "method,seed,test_accuracy\nsgd,0,0.5\nsgd,1,0.6\nsam,0,0.7\nsam,1,0.9\n";

fn page(lab: &Lab, name: &str) -> String {
    String::from_utf8(lab.read(name)).unwrap()
}

/// The JSON inside a page.
pub fn data(lab: &Lab, name: &str) -> Value {
    let page = page(lab, name);
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn each(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn a_study_ends_with_a_page_of_its_figures_curves_and_predictions() {
    let lab = lab_with("epochs = 2\nseeds = [0, 1]\nmethods = ['sgd', 'fsfp']");
    let said = lab.text("study study.toml --out s");
    assert!(
        said.trim_end().ends_with(&format!("s{}report.html", std::path::MAIN_SEPARATOR)),
        "{said}"
    );
    let runs = &data(&lab, "s/report.html")["runs"];
    assert_eq!(each(runs, "metrics"), each(&lab.json("compare s")["runs"], "metrics"));

    let (run, epochs) = (&runs[2], lab.metrics("s/runs/fsfp-seed0"));
    for name in ["test_nll", "r_flat"] {
        let kept = |it: &Value| number(it) as f32;
        assert!(
            epochs.iter().map(|it| kept(&it[name])).eq(run["curves"][name]
                .as_array()
                .unwrap()
                .iter()
                .map(kept))
        );
    }
    lab.json("eval s/runs/fsfp-seed0 --device cpu --save-logits logits.npy");
    lab.write("labels.txt", "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n");
    let probed = lab.json("probe logits.npy --labels labels.txt");
    assert_eq!(run["predictions"]["reliability"], probed["reliability"]);
    lab.json("report logits.npy");
    let file = &data(&lab, "report.html")["runs"][0];
    assert_eq!(run["predictions"]["logits"], file["predictions"]["logits"]);
    assert_eq!(file["metrics"]["r_flat"], probed["r_flat"]);
    assert!(runs[3]["predictions"]["logits"].is_null(), "one run of a method keeps its logits");

    let rises = run["draws"][0]["rises"].as_array().unwrap().iter().map(number);
    let sharpness = number(&run["metrics"]["absolute_sharpness"]);
    assert_abs_diff_eq!(rises.fold(0.0, f64::max), sharpness, epsilon = 1e-7);
}

#[test]
#[cfg(unix)]
fn the_command_on_a_page_trains_the_same_runs_again() {
    let arm = json!(HOSTILE);
    let lab = lab_with(&format!(
        "epochs = 1\nseeds = [3]\nmethods = ['fsfp']\nlambda = [0.25, 2]\nlr = [0.1, 0.05]\nmean = 0.5\nstd = 0.25\n\
         baseline = {arm}\n[arms.{arm}]\nmethod = 'sam'\nno-shuffle = true\ntrain-limit = 20"
    ));
    let first = lab.json("study study.toml --out s");
    let programs = std::path::Path::new(crate::harness::BINARY).parent().unwrap().display();
    let reproduce = |name: &str| {
        let command = data(&lab, name)["reproductions"][0]["command"].as_str().unwrap().to_owned();
        let script = format!("PATH='{programs}':$PATH\n{command} --device cpu");
        stderr_of(0, lab.command_of("sh", "-c").arg(script).output().unwrap());
    };
    reproduce("s/report.html");
    let untimed = crate::studies::untimed;
    assert_eq!(untimed(lab.json("compare reproduced")), untimed(first));
    assert!(!lab.path("pwned").exists());

    fs::remove_dir_all(lab.path("reproduced")).unwrap();
    lab.json(&format!("{TINY} --epochs 1 --method sam --rho 0.2 --augment --seed 4 --out run"));
    lab.json("report run");
    reproduce("report.html");
    lab.assert_same_run("run", "reproduced");
}

#[test]
fn no_folder_reaches_a_page_by_a_setting_a_name_or_an_error() {
    let lab = Lab::with_data();
    for (place, name) in ["Ann Lee/birds", "Ann Lee/bees"].into_iter().enumerate() {
        lab.copy_in(&lab.path("data"), name);
        lab.write(
            format!("{name}/test_batch.bin"),
            crate::harness::records(10, 10, 5 + place as u64),
        );
    }
    let [birds, bees] =
        ["birds", "bees"].map(|it| lab.path("Ann Lee").join(it).display().to_string());
    let study = SMALL.replace("'data'", &format!("['{birds}', '{bees}']"));
    lab.write("study.toml", study + "epochs = 1\nseeds = [0, 1]\nmethods = ['sgd']\nmeasures = []");
    lab.json("study study.toml --out s");
    fs::rename(lab.path("s"), lab.path("Ann Lee/s")).unwrap();
    let damaged = fs::read_dir(lab.path("Ann Lee/s/runs")).unwrap().next().unwrap().unwrap().path();
    fs::write(damaged.join("metrics.jsonl"), "not JSON").unwrap();
    fs::remove_file(damaged.join("checkpoint.safetensors")).unwrap();
    lab.write("Ann Lee/mine.csv", format!("{TABLE}Total,,2.7\n"));

    let paths = ["s", "mine.csv"].map(|it| lab.path("Ann Lee").join(it));
    let compared = lab.command("compare").args(&paths).output().unwrap();
    assert!(String::from_utf8_lossy(&compared.stdout).contains("Ann Lee"));
    stderr_of(0, lab.command("report").args(&paths).output().unwrap());
    let text = page(&lab, "report.html");
    let (text, _) = text.split_once("<script id=\"viewer\"").unwrap();
    let scratch = lab.path("").file_name().unwrap().to_string_lossy().into_owned();
    for private in ["Ann", "Lee", &scratch] {
        assert!(!text.contains(private), "{private} is in {text}");
    }
    for kept in
        ["sgd-data=birds", "sgd-data=bees", "failed: cannot read metrics.jsonl", "table mine.csv"]
    {
        assert!(text.contains(kept), "{kept} is not in {text}");
    }
}

#[test]
fn any_mix_makes_one_page_in_which_no_test_crosses_kinds() {
    let lab = Lab::new();
    lab.copy_in(&fixture("study-format-1"), "study");
    lab.write("mine.csv", TABLE);
    for name in ["sgd-seed0.csv", "sgd-seed1.csv", "a/logits.csv", "b/logits.csv"] {
        lab.write(name, "cat,dog,label\n2,0,0\n0,3,0\n");
    }
    lab.json("report mine.csv --out old.html");
    let found = lab.json("report study mine.csv sgd-seed0.csv sgd-seed1.csv a/logits.csv b/logits.csv old.html ./mine.csv");
    assert_eq!(
        (&found["runs"], &found["bytes"]),
        (&json!(14), &json!(lab.read("report.html").len()))
    );
    let runs = &data(&lab, "report.html")["runs"];
    let groups = [0, 2, 6, 10].map(|it| runs[it]["group"].clone());
    assert_eq!(
        groups,
        [
            json!({}),
            json!({"table": "mine.csv"}),
            json!({"logits": "2 × 2"}),
            json!({"page": "old.html"})
        ]
    );
    assert_eq!(
        each(runs, "method").as_array().unwrap()[6..10],
        ["sgd", "sgd", "logits", "logits (2)"]
    );
    assert_eq!((&runs[7]["seed"], &runs[7]["metrics"]["accuracy"]), (&json!(1), &json!(0.5)));
    assert!(page(&lab, "report.html").contains("1 of 2 runs finished (1 pending)."));
}

#[test]
fn a_tables_paths_lose_their_folders_and_stay_apart() {
    let lab = Lab::new();
    let rows = "sgd-data=/home/ann/a/birds,/home/ann/one,0.5\nsgd-data=/home/ann/b/birds,two,0.7\n";
    lab.write("runs.csv", format!("method,run,test_accuracy\n{rows}"));
    lab.json("report runs.csv");
    let runs = &data(&lab, "report.html")["runs"];
    assert_eq!(each(runs, "method"), json!(["sgd-data=birds", "sgd-data=birds (2)"]));
    assert!(!runs.to_string().contains("/ann"), "{runs}");
}

#[test]
fn the_answer_is_about_the_test_accuracy_and_what_was_inferred_stands_beside_it() {
    let lab = Lab::new();
    let rows = "sgd,4,0.1,0.5\nsgd,4,0.2,0.6\nsam,4,0.1,0.7\nsam,4,0.3,0.9\n";
    lab.write("mine.csv", format!("method,grad_accum,val_accuracy,test_accuracy\n{rows}"));
    lab.write("soft.csv", "# method: sam\n0.9,0.1\n0.2,0.8\n");
    lab.json("report mine.csv soft.csv");
    let text = page(&lab, "report.html");
    let (_, below) = text.split_once("<h2>The answer</h2>").unwrap();
    assert!(below.split_once("<h2").unwrap().0.contains("their logarithms are the logits"));
    assert!(below.contains("from SGD in test accuracy."));
}

#[test]
fn measures_from_a_later_format_are_said_to_be_so() {
    let lab = Lab::new();
    lab.copy_in(&fixture("study-format-1"), "study");
    lab.write("study/runs/sgd-seed0/measures/later.json", r#"{"format": 2}"#);
    lab.json("report study");
    assert!(page(&lab, "report.html").contains("has measures in a newer format"));
}

#[test]
fn bad_input_is_named_and_no_file_is_lost() {
    let lab = lab_with("epochs = 1\nseeds = [0]\nmethods = ['sgd']\nmeasures = []");
    lab.write("mine.csv", TABLE);
    lab.write("ragged.csv", format!("{TABLE}sam,2,high\n"));
    lab.write("notes.txt", "nothing here");
    lab.write("later.json", r#"{"format": 999}"#);
    lab.refuses("report ragged.csv", &["ragged.csv", "where a number should be"]);
    lab.refuses("report notes.txt", &["no `method` column", "logits"]);
    lab.refuses("report later.json", &["format 999", "newer flatlab"]);
    lab.write("unnamed.csv", "a,b,test_accuracy\nx,p,0.5\nx,q,0.6\ny,p,0.7\ny,q,0.9\n");
    lab.refuses("report unnamed.csv", &["as results", "--method-column"]);
    lab.refuses("report absent", &["absent"]);
    lab.refuses("report mine.csv --baseline adam", &["no baseline `adam`", "sam, sgd"]);
    lab.refuses("report mine.csv --out mine.csv", &[".html"]);
    assert!(!lab.path("report.html").exists());
    lab.json("report mine.csv");
    lab.refuses("report report.html", &["would overwrite"]);

    for name in ["report.html", "s/report.html"] {
        lab.write(name, "<html>my own</html>");
    }
    lab.refuses("report mine.csv", &["report.html", "would overwrite"]);
    lab.refuses("study study.toml --out s", &["report.html", "would overwrite"]);
    assert_eq!(
        [page(&lab, "report.html"), page(&lab, "s/report.html")],
        ["<html>my own</html>"; 2]
    );
}

#[test]
fn logits_pair_by_the_seeds_in_their_names_and_a_name_stays_as_typed() {
    let lab = Lab::new();
    let mut files = Vec::new();
    for (place, method) in ["sgd", "sam"].into_iter().enumerate() {
        for seed in 0..3 {
            let wrong = 1 + seed * place;
            let rows = "0,1,0\n".repeat(wrong) + &"2,0,0\n".repeat(4 - wrong);
            files.push(format!("{method}_seed{seed}.csv"));
            lab.write(&files[files.len() - 1], format!("cat,dog,label\n{rows}"));
        }
    }
    lab.write("mine.csv", TABLE.replace("sam", "~ours/v2"));
    lab.json(&format!("report {} mine.csv", files.join(" ")));
    let text = page(&lab, "report.html");
    let (_, answer) = text.split_once("<h2>The answer</h2>").unwrap();
    let groups = Vec::from_iter(answer.split_once("</section>").unwrap().0.split("<h3>"));
    assert!(groups[0].contains("~ours/v2 shows no detectable difference from SGD"), "{groups:?}");
    for part in ["SAM shows no", "3 seeds per method", "paired t-test", "taken from the name"] {
        assert!(groups[1].contains(part), "{part} is not in {}", groups[1]);
    }
}

#[test]
fn compare_answers_within_a_screen_and_draws_its_chart() {
    let lab = Lab::new();
    lab.copy_in(&fixture("../../findings/cifar100"), "all");
    let runs = ["sgd", "fsfp", "sam"]
        .map(|it| (0..5).map(move |seed| format!("all/runs/{it}-seed{seed}")));
    let runs = Vec::from_iter(runs.into_iter().flatten()).join(" ");
    let text = lab.text(&format!("compare {runs} --plot chart.svg"));
    assert!(
        text.lines().count() <= 30 && text.lines().all(|it| it.chars().count() <= 100),
        "{text}"
    );
    assert!(text.lines().next().unwrap().contains("no detectable difference from SGD"), "{text}");
    for part in ["CIFAR-100, 3,000 training and 10,000 test images", "SAM (ρ = 0.05)", "Test NLL"]
    {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    assert!(
        !text.contains("Welch") && lab.text(&format!("compare {runs} --all")).contains("Welch")
    );
    assert!(page(&lab, "chart.svg").contains("3,000 training"));

    lab.write("folds.csv", "method,fold,loss\nsgd,0,1\nsgd,1,2\nsam,0,3\nsam,1,5\n");
    assert!(lab.text("compare folds.csv").contains("2 folds per method"));

    lab.write("lost.csv", "method,status,test_accuracy\nsgd,diverged,0.1\n");
    lab.fails_cleanly(2, "compare lost.csv --plot chart.svg", &["nothing to draw"]);
}
