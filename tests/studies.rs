//! `study` and `compare`: files, growth, shards, failures, and names that must stay text.

use std::fs;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use approx::assert_abs_diff_eq;
use serde_json::{Value, json};

use crate::harness::{Lab, json_of, number, stderr_of};

/// Runs of a few milliseconds an epoch, on the data that [`Lab::with_data`] writes.
pub const SMALL: &str =
    "data = 'data'\nmodel = 'resnet8'\nwidth = 2\nbatch-size = 8\nsamples = 2\ndevice = 'cpu'\n";
pub const HOSTILE: &str =
    r#"=1+$(touch pwned)`touch pwned` "a" 'b' ../../x_%d & \input{y} <b>|#~^"#;

pub fn lab_with(study: &str) -> Lab {
    let lab = Lab::with_data();
    lab.write("study.toml", format!("{SMALL}{study}"));
    lab
}

/// A comparison without the times, which no two studies share.
pub fn untimed(mut value: Value) -> Value {
    match &mut value {
        Value::Object(map) => {
            map.retain(|key, _| {
                !["seconds_per_epoch", "cost_relative_to_baseline"].contains(&key.as_str())
            });
            map.values_mut().for_each(|it| *it = untimed(it.take()));
        }
        Value::Array(items) => {
            items.retain(|it| it["metric"] != "seconds_per_epoch");
            items.iter_mut().for_each(|it| *it = untimed(it.take()));
        }
        _ => {}
    }
    value
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|it| it[key].as_str().unwrap_or_default()).collect()
}

#[test]
fn a_study_reports_what_the_single_commands_find() {
    let lab = lab_with("epochs = 9\nseeds = [3, 4]\nmethods = ['sgd', 'fsfp']\nlambda = 2");
    let found = lab.json("study study.toml --out s --epochs 2 --augment");
    lab.json(&format!(
        "{} --method fsfp --lambda 2 --epochs 2 --augment --seed 4 --out one",
        crate::harness::TINY
    ));
    lab.assert_same_run("s/runs/fsfp-seed4", "one");

    let run = &found["runs"][3];
    assert_eq!(json!([run["method"], run["seed"], run["status"]]), json!(["fsfp", 4, "finished"]));
    let [train, test] =
        ["train", "test"].map(|it| lab.json(&format!("eval one --device cpu --split {it}")));
    let sharpness = lab.json("sharpness one --device cpu --samples 2");
    let flips = lab.json("sharpness one --device cpu --measure flips --split test");
    for (name, expected) in [
        ("test_nll", number(&test["nll"])),
        ("gap", number(&lab.metrics("one")[1]["train_accuracy"]) - number(&test["accuracy"])),
        ("final_train_accuracy", number(&train["accuracy"])),
        ("absolute_sharpness", number(&sharpness["absolute"]["value"])),
        ("normalized_sharpness", number(&sharpness["normalized"]["value"])),
        ("test_flip_rate", number(&flips["flips"]["flip_rate"])),
        ("test_r_flat", number(&flips["flips"]["r_flat"])),
    ] {
        assert_eq!(number(&run["metrics"][name]), expected, "{name}");
    }
    assert_eq!(found, lab.json("compare s"));
    assert_eq!(found, serde_json::from_slice::<Value>(&lab.read("s/results.json")).unwrap());
    assert_eq!(found["comparisons"], lab.json("compare s/runs.csv")["comparisons"]);

    // A measure taken otherwise, later, does not displace the study's.
    for run in column(&found["runs"], "run") {
        lab.json(&format!("sharpness s/runs/{run} --device cpu --samples 2 --radius 0.5"));
    }
    assert_eq!(found, lab.json("compare s"));
}

#[test]
fn every_method_of_a_seed_starts_from_the_same_weights() {
    // At this rate no weight moves.
    let lab = lab_with("epochs = 1\nlr = 1e-30\nseeds = [0, 1]\nmeasures = []");
    let methods = "sgd,fsfp,sam,smoothing,logit-noise";
    lab.json(&format!("study study.toml --out s --methods {methods}"));
    let stem = |run: &str| {
        crate::harness::tensors(&lab.path(format!("s/runs/{run}/model.safetensors")))["conv1.weight"].clone()
    };
    assert_ne!(stem("sgd-seed0"), stem("sgd-seed1"));
    assert!(methods.split(',').all(|it| stem(&format!("{it}-seed1")) == stem("sgd-seed1")));
}

#[test]
fn in_shards_or_side_by_side_a_study_equals_the_one_run_in_one_go() {
    let lab = lab_with("epochs = 2\nseeds = [0, 1]\nmeasure-limit = 20");
    let whole = untimed(lab.json("study study.toml --out whole"));
    assert_eq!(untimed(lab.json("study study.toml --out jobs --jobs 4")), whole);

    let first = lab.json("study study.toml --out apart0 --shard 0/2");
    assert_eq!(column(&first["runs"], "status"), ["finished", "pending"].repeat(3));
    lab.json("study study.toml --out apart1 --shard 1/2");
    assert_eq!(untimed(lab.json("compare apart0 apart1")), whole);

    let start = |index| {
        lab.command(&format!("study study.toml --out shared --shard {index}/4")).spawn().unwrap()
    };
    for child in [0, 1, 2, 3, 3].map(start) {
        stderr_of(0, child.wait_with_output().unwrap());
    }
    assert_eq!(untimed(lab.json("compare shared")), whole);
    lab.assert_same_run("whole/runs/sam-seed1", "shared/runs/sam-seed1");
}

/// Waits until `run` has more than `epochs` on record.
pub fn wait_for_more_than(lab: &Lab, run: &str, epochs: usize) -> usize {
    for _ in 0..20_000 {
        let count = fs::read_to_string(lab.path(run).join("metrics.jsonl"))
            .map_or(0, |it| it.lines().count());
        if count > epochs {
            return count;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("{run} stays at {epochs} epochs");
}

#[test]
#[cfg(unix)]
fn killed_and_resumed_a_study_equals_the_one_run_in_one_go() {
    let lab = lab_with("epochs = 150\nseeds = [0]\nmethods = ['fsfp', 'sgd']");
    let whole = untimed(lab.json("study study.toml --out whole"));
    let mut epochs = 0;
    // The study alone, then with its runs' processes, then politely.
    for (signal, status) in [("KILL ", None), ("KILL -", None), ("TERM ", Some(130))] {
        let mut command = lab.command("study study.toml --out s");
        let mut child =
            std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn().unwrap();
        wait_for_more_than(&lab, "s/runs/fsfp-seed0", epochs + 1);
        let script = format!("kill -{signal}{}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), status);
        // The run lets go of its folder once it has stopped, and no orphan trains on.
        flatlab::lock::take_turn(&lab.path("s/runs/fsfp-seed0")).unwrap();
        assert_eq!(column(&lab.json("compare s")["runs"], "status"), ["unfinished", "pending"]);
        epochs = lab.metrics("s/runs/fsfp-seed0").len();
    }
    assert_eq!(untimed(lab.json("study study.toml --out s")), whole);
    lab.assert_same_run("whole/runs/fsfp-seed0", "s/runs/fsfp-seed0");
}

#[test]
fn a_study_grows_without_repeating_or_dropping_a_run() {
    let lab = lab_with("epochs = 1\nseeds = [0]\nmethods = ['sgd', 'fsfp']");
    lab.json("study study.toml --out s");
    let log = lab.read("s/runs/sgd-seed0/log.txt");
    lab.write("study.toml", format!("{SMALL}epochs = 1\nseeds = [0, 1]\nmethods = ['sgd']\nlambda = [1, 2]\n[arms.strong]\nmethod = 'fsfp'"));
    let output = lab.command("study study.toml --out s --json").output().unwrap();
    assert!(stderr_of(0, output.clone()).contains("5 of 6 runs to do"));
    let found = json_of(output);
    assert_eq!(
        column(&found["arms"], "method"),
        ["sgd", "strong-lambda=1", "strong-lambda=2", "fsfp"]
    );
    assert_eq!(lab.config("s/runs/strong-lambda=2-seed1")["lambda"], 2.0.into());
    assert_eq!(lab.read("s/runs/sgd-seed0/log.txt"), log);

    lab.refuses("study study.toml --out s --lr 0.2", &["lr was 0.1, and is now 0.2"]);
    let metrics = lab.read("s/runs/sgd-seed0/metrics.jsonl");
    let more = lab.json("study study.toml --out s --method sgd --measures adaptive");
    assert!(more["runs"][0]["metrics"]["adaptive_sharpness"].is_number());
    assert_eq!(lab.read("s/runs/sgd-seed0/metrics.jsonl"), metrics);
}

#[test]
fn a_setting_grows_into_a_sweep_that_reuses_its_runs_and_sweeps_the_baseline_too() {
    let study = "epochs = 1\nseed = 0\nmethods = ['sgd', 'sam']\nmeasures = []\nlr =";
    let lab = lab_with(&format!("{study} 0.1"));
    lab.json("study study.toml --out s");
    lab.write("study.toml", format!("{SMALL}{study} [0.1, 0.01]"));
    for _ in 0..2 {
        let found = lab.json("study study.toml --out s");
        assert_eq!(
            column(&found["runs"], "run"),
            ["sgd-seed0", "sgd-lr=0.01-seed0", "sam-seed0", "sam-lr=0.01-seed0"]
        );
        assert_eq!(column(&found["arms"], "baseline"), ["", "", "sgd-lr=0.1", "sgd-lr=0.01"]);
    }
}

#[test]
fn running_part_of_a_study_or_deleting_its_weights_hides_nothing() {
    let lab = lab_with("epochs = 1\nseeds = [0, 1]\nmethods = ['sgd', 'sam']\nbaseline = 'sgd'");
    lab.json("study study.toml --out s --shard 0/4");
    let found = lab.json("study study.toml --out s --method sam --seed 1");
    assert_eq!(column(&found["runs"], "status"), ["finished", "pending", "pending", "finished"]);
    for name in ["model", "checkpoint"] {
        fs::remove_file(lab.path(format!("s/runs/sgd-seed0/{name}.safetensors"))).unwrap();
    }
    assert_eq!(lab.json("compare s"), found);

    lab.write("paper/results.tex", "mine");
    lab.refuses("study study.toml --out paper", &["would overwrite"]);
    lab.write("empty.toml", "");
    lab.refuses("study empty.toml", &["it is empty"]);
}

#[test]
fn tables_are_pooled_once_each_and_only_in_the_same_units() {
    let lab = Lab::new();
    for (name, rows) in [("a", "Mine,61"), ("copy", "Mine,61"), ("b", "mine,63"), ("c", "mine,63%")]
    {
        lab.write(name, format!("method,accuracy\n{rows}"));
    }
    assert_eq!(
        lab.json("compare a copy b")["arms"][0]["metrics"]["accuracy"]["values"],
        json!([61.0, 63.0])
    );
    lab.refuses("compare a c", &["a fraction in one"]);
    lab.write("d", "method,test_acc,grad_accum\nsgd,0.25,1");
    lab.write("e", "method,test_acc,grad_accum\nsam,0.75,4");
    assert!(lab.text("compare d e").contains("75.00"));
    for (name, rows) in [("f", "caf\u{e9},0.5"), ("g", "cafe\u{301},0.75"), ("h", "sam,60")] {
        lab.write(name, format!("method,valacc\n{rows}"));
    }
    assert_eq!(lab.json("compare f g")["arms"][0]["metrics"]["valacc"]["count"], 2);
    lab.refuses("compare f h", &["a fraction in one"]);
}

#[test]
fn runs_that_fail_or_diverge_stop_no_other_and_show_in_every_format() {
    let lab = lab_with(
        "epochs = 2\nseeds = [0, 1]\nmethods = ['sgd', 'fsfp']\n[arms.wild]\nmethod = 'sgd'\nlr = 1e30",
    );
    lab.write("s/runs/fsfp-seed0/model.safetensors", "someone else's");
    let output = lab.command("study study.toml --out s --json").output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(stderr_of(1, output).contains("fsfp-seed0: failed"));
    let statuses = ["finished", "finished", "failed", "finished", "diverged", "diverged"];
    assert_eq!(column(&found["runs"], "status"), statuses);
    for format in ["table", "json", "csv", "runs", "markdown", "latex"] {
        let text = lab.text(&format!("compare s --format {format}"));
        assert!(
            text.contains("failed") && text.contains("diverged") && !text.contains("NaN"),
            "{text}"
        );
    }
    let text = lab.text("compare s --all");
    let tables = text.split("\n\n").filter(|it| {
        ["Every", "Means", "Differences", "Rank"].iter().any(|title| it.starts_with(title))
    });
    assert!(
        tables.clone().count() >= 4
            && tables.into_iter().all(|it| it.contains("failed") && it.contains("diverged")),
        "{text}"
    );

    fs::remove_file(lab.path("s/runs/fsfp-seed0/model.safetensors")).unwrap();
    assert_eq!(lab.json("study study.toml --out s")["runs"][2]["status"], "finished");
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_whose_process_is_killed_is_recorded_as_failed() {
    let lab =
        lab_with("seed = 0\nepochs = 1\n[arms.long]\nmethod = 'sgd'\nepochs = 99999\n[arms.sgd]");
    let mut child = lab.command("study study.toml --out s").spawn().unwrap();
    wait_for_more_than(&lab, "s/runs/long-seed0", 0);
    let script = format!("kill -KILL $(cat /proc/{}/task/*/children)", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    let log: Vec<String> =
        BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap).collect();
    assert_eq!(child.wait().unwrap().code(), Some(1), "{log:?}");
    let found = lab.json("compare s");
    assert_eq!(column(&found["runs"], "status"), ["failed", "finished"]);
    assert!(column(&found["runs"], "problem")[0].contains("SIGKILL"));
}

#[test]
fn a_mistake_in_the_file_is_named_before_anything_is_written() {
    let many = format!("{:?}", (1..200).collect::<Vec<_>>());
    for (text, expected) in [
        ("epoch = 3", "did you mean `epochs`?"),
        ("learning_rate = 3", "did you mean `lr`?"),
        (
            "[arms.a]\nmethod = 'fsfp'\nlamda = 3",
            "arm `a`: there is no setting `lamda`; did you mean `lambda`?",
        ),
        ("[arms.sam]\nlambda = 3", "`lambda` has no effect on sam"),
        ("[arms.sgd]\nseeds = [1]", "belongs to the whole study"),
        ("[arms.a]\nlr = 3", "needs a `method`"),
        ("[arms.sgd]\n[arms.SGD]", "two arms"),
        ("[sweep]\nlambda = [1, 2]", "give it a list"),
        ("methods = ['sgd', 'adam']", "no method `adam`"),
        ("epochs = 'many'", "`epochs` cannot be `many`"),
        ("augment = 'yes'", "true or false"),
        ("rho = [0.1, -1]", "rho must be"),
        ("seeds = [1, 1]", "listed twice"),
        ("seeds = []", "empty list"),
        ("radius = [1, 2]", "cannot be swept"),
        ("baseline = 'asam'", "none of this study's arms"),
        ("format = 2", "format 2"),
        ("epochs = ", "line 7"),
        (&format!("lr = {many}\nepochs = {many}\nnoise = {many}"), "limit of 10000 runs"),
    ] {
        let lab = lab_with(text);
        lab.refuses("study study.toml --out s", &[expected]);
        assert!(!lab.path("s").exists());
    }
    Lab::new().refuses("study paper-resnet81", &["did you mean `paper-resnet18`?"]);
    Lab::new().refuses("study demo --shard 2/2", &["from 0"]);
}

#[test]
fn each_preset_prints_as_a_file_that_plans_the_same_runs() {
    let lab = Lab::with_data();
    // This shard has no run, so the study is only planned.
    let small =
        "--device cpu --data data --train-limit 10 --test-limit 10 --width 2 --shard 99/100";
    for (preset, runs, model, epochs) in [
        ("paper-resnet18", 15, "resnet18", "200"),
        ("paper-resnet50", 15, "resnet50", "100"),
        ("controls", 50, "resnet18", "200"),
        ("laptop", 15, "resnet8", "10"),
        ("stability-resnet18", 50, "resnet18", "1200"),
        ("stability-vgg16", 50, "vgg16", "1200"),
        ("stability-laptop", 30, "resnet8", "100"),
    ] {
        lab.write("mine.toml", lab.text(&format!("study {preset} --print")));
        let [built_in, printed] = [preset, "mine.toml"].map(|study| {
            let out = format!("{preset}-{study}");
            lab.json(&format!("study {study} {small} --out {out}"));
            serde_json::from_slice::<Value>(&lab.read(&format!("{out}/study.json"))).unwrap()
        });
        assert_eq!(built_in, printed);
        let planned = printed["runs"].as_array().unwrap();
        assert_eq!(planned.len(), runs);
        assert!(
            planned
                .iter()
                .all(|it| it["settings"]["model"] == model && it["settings"]["epochs"] == epochs)
        );
    }
    lab.json("study demo --dry-run --device cpu --width 2 --method sgd");
    assert!(!lab.path("studies").exists());
}

#[test]
fn a_dry_run_prices_only_what_remains_and_its_disk_figure_holds() {
    let lab = lab_with("epochs = 3\nseeds = [0, 1]\nmethod = 'sgd'");
    lab.json("study study.toml --out s --width 16 --shard 0/2");
    let found = lab.json("study study.toml --out s --width 16 --dry-run");
    assert_eq!(column(&found["runs"], "state"), ["done", "to do"]);
    assert_eq!(
        [&found["runs"][0]["seconds"], &found["runs"][1]["seconds"]].map(number),
        [0.0, number(&found["seconds"])]
    );
    assert!(number(&found["seconds"]) > 0.0 && number(&found["memory_bytes"]) > 1e6);
    let files = walkdir::WalkDir::new(lab.path("s/runs"))
        .into_iter()
        .map(|it| it.unwrap().metadata().unwrap());
    let one_run: u64 = files.filter(fs::Metadata::is_file).map(|it| it.len()).sum();
    assert_abs_diff_eq!(number(&found["disk_bytes"]) / (2 * one_run) as f64, 1.0, epsilon = 0.05);
}

#[test]
fn a_hostile_name_stays_text_in_paths_and_tables() {
    let lab = lab_with(&format!(
        "epochs = 1\nseeds = [0, 1]\nmethods = ['sgd']\n[arms.{}]\nmethod = 'sam'",
        json!(HOSTILE)
    ));
    let found = lab.json("study study.toml --out deep/er/s");
    assert_eq!(column(&found["arms"], "method"), ["sgd", HOSTILE]);
    let entries = walkdir::WalkDir::new(lab.path("")).into_iter().map(|it| it.unwrap().into_path());
    for path in entries.filter(|it| it.ends_with("config.toml") || it.ends_with("pwned")) {
        assert_eq!(path.ancestors().nth(2).unwrap(), lab.path("deep/er/s/runs"));
    }
    for name in ["results.csv", "runs.csv"] {
        let rows = csv::Reader::from_path(lab.path("deep/er/s").join(name)).unwrap().into_records();
        let cells: Vec<String> =
            rows.flat_map(|it| it.unwrap().iter().map(String::from).collect::<Vec<_>>()).collect();
        assert!(
            cells.contains(&format!("'{HOSTILE}")) && !cells.iter().any(|it| it.starts_with('='))
        );
    }
    assert_eq!(column(&lab.json("compare deep/er/s/runs.csv")["arms"], "method"), ["sgd", HOSTILE]);
    let latex = lab.text("compare deep/er/s --format latex");
    let expected = r"../../x\_\%d \& \textbackslash{}input\{y\} \textless{}b\textgreater{}\textbar{}\#\textasciitilde{}\textasciicircum{}";
    assert!(
        latex.contains(expected) && latex.contains(r"=1+\$(touch") && !latex.contains(r"\input")
    );
    let markdown = lab.text("compare deep/er/s --format markdown");
    assert!(markdown.contains(r"\<b\>\|") && !markdown.contains("<b>"));
}

#[test]
fn loose_runs_are_never_averaged_across_settings() {
    let lab = Lab::with_data();
    let tiny = crate::harness::TINY;
    for (index, flags) in
        ["", "--seed 1", "--lr 0.01", "--method sam --lr 0.01", "--train-limit 20", ""]
            .iter()
            .enumerate()
    {
        lab.json(&format!("{tiny} --epochs 1 {flags} --out runs/{index}"));
    }
    let found = lab.json("compare runs runs/0");
    assert_eq!(column(&found["arms"], "method"), ["sgd-lr=0.1", "sgd-lr=0.01", "sam", "sgd"]);
    assert_eq!(column(&found["arms"], "baseline"), ["", "", "sgd-lr=0.01", ""]);
    assert_eq!(
        json!([found["arms"][0]["runs"], found["arms"][3]["group"]]),
        json!([{ "finished": 2 }, { "train-limit": "20" }])
    );
    let single = &found["comparisons"][0];
    assert!(
        single["difference"].is_number()
            && single["welch"]["p"].is_null()
            && single["note"].is_string()
    );
    lab.refuses("compare data", &["neither a study nor a run"]);
    lab.refuses("compare runs --baseline adam", &["no baseline `adam`"]);
}
