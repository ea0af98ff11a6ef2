//! `dynamics`, leave-one-out studies, and the curvature along a run.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use serde_json::{Value, json};

use crate::harness::{Lab, TINY, number, records, stderr_of};
use crate::reports::data;
use crate::studies::lab_with;

/// After a run-up of one epoch, the means are 0.5, 1.5 and 3.5.
const LOSSES: &str = "run0,run1,run2\n9.5,8.5,7.5\n0.25,1.25,3.25\n0.75,1.75,3.75\n";
const LEAVE_ONE_OUT: &str = "epochs = 4\nrun-up = 1\nschedule = 'constant'\nleave-one-out = 3\n\
                             methods = ['sgd', 'sam']\nlabel-noise = [0, 0.25]\nmeasures = []\n";

fn numbers(values: &Value) -> Vec<f64> {
    values.as_array().unwrap().iter().map(number).collect()
}

#[test]
fn an_orbit_is_reported_with_its_cycle_or_as_diverged() {
    let lab = Lab::new();
    let found = lab.json("dynamics orbit --s 4 --lr 0.015 --start 0.3");
    assert_eq!(json!([found["diverged"], found["period"]]), json!([false, 2]));
    assert_abs_diff_eq!(
        numbers(&found["attractor"])[..],
        [0.264_191_5, 0.360_61][..],
        epsilon = 1e-7
    );
    assert_abs_diff_eq!(number(&found["lyapunov"]), -0.738_094, epsilon = 1e-6);
    let escaped = lab.json("dynamics orbit --s 4 --lr 0.04 --start 0.3");
    let figures = ["diverged", "period", "attractor", "lyapunov"].map(|key| &escaped[key]);
    assert_eq!(json!(figures), json!([true, null, [], null]));
}

#[test]
fn a_diagrams_picture_is_dark_on_the_cycle_and_blank_where_all_escape() {
    let lab = Lab::new();
    // With s = 1, the only minimum is ½, and it holds until a rate of 3.2.
    lab.json("dynamics bifurcation --s 1 --lr-min 1 --lr-max 1000 --rates 2 --rows 5 --starts 4 --plot d.png");
    let picture = image::open(lab.path("d.png")).unwrap().into_luma8();
    assert_eq!(picture.as_raw(), &[255, 255, 255, 255, 0, 255, 255, 255, 255, 255]);
}

#[test]
fn every_result_is_drawn_even_where_it_is_flat_or_overflows() {
    let lab = Lab::new();
    lab.write("<b>.csv", LOSSES);
    lab.write("flat.csv", "a\n0\n0\n");
    for line in [
        "orbit --lr 0.025",
        "orbit --lr 1e6",
        "orbit --start 0.5",
        "bifurcation --rates 9 --steps 50",
        "bifurcation --rates 2 --lr-min 5 --lr-max 5.0000000001",
        "linear --width 4 --steps 50",
        "linear --model linear --examples 1 --lr 1e300",
        "stability flat.csv",
        "stability <b>.csv flat.csv",
    ] {
        lab.text(&format!("dynamics {line} --plot out.svg"));
        let svg = String::from_utf8(lab.read("out.svg")).unwrap();
        assert!(svg.contains("</svg>") && !svg.contains("NaN") && !svg.contains("<b>"), "{line}");
    }
}

#[test]
fn a_method_has_the_colour_in_a_picture_that_it_has_on_a_page() {
    let lab = lab_with("epochs = 3\nmethods = ['sam']\nleave-one-out = 2");
    lab.json("study study.toml --out s");
    lab.json("dynamics stability s --plot out.svg");
    // Okabe and Ito's bluish green.
    assert!(String::from_utf8(lab.read("out.svg")).unwrap().contains("#009E73"));
}

#[test]
fn settings_that_make_no_sense_or_pass_a_limit_are_refused_by_name() {
    let lab = Lab::new();
    lab.write("a.csv", LOSSES);
    for (line, expected) in [
        ("orbit --lr -1", "lr must be"),
        ("orbit --s nan", "s must be"),
        ("orbit --steps 99999999999", "steps must be"),
        ("bifurcation --lr-min 0.03 --lr-max 0.01", "range of lr"),
        ("bifurcation --rates 6000 --steps 1000000", "limit is 20000000000"),
        ("bifurcation --plot d.gif", "--plot needs"),
        ("linear --width 100000", "limit of 20000 parameters"),
        ("linear --steps 1000000", "limit is 1000000000"),
        ("stability a.csv --run-up 3", "run-up of 3 leaves nothing"),
        ("stability a.csv --loss-cap 3", "--train-loss"),
        ("stability a.csv --label-noise 25", "fraction"),
        ("stability a.csv --train-loss 1,2 --examples 9 --loss-cap 3", "one value for each file"),
        ("stability absent.csv", "absent.csv"),
    ] {
        lab.refuses(&format!("dynamics {line}"), &[expected]);
    }
}

#[test]
fn a_files_stability_is_the_same_from_a_spreadsheet_and_says_when_it_is_cut() {
    let lab = Lab::new();
    lab.write("a.csv", LOSSES);
    let line = "dynamics stability a.csv --run-up 1 --train-loss 0.5 --examples 50 --loss-cap 4";
    let clean = lab.json(line);
    assert_eq!(json!([clean["runs"], clean["pairs"], clean["beta"]]), json!([3, 3, 2.0]));
    assert_eq!(numbers(&clean["autocorrelation"]), [1.0, -0.5]);
    let bound = 2.0 + (4.0 + 6.0 / 50.0) * (25.0 * 40f64.ln()).sqrt();
    assert_relative_eq!(number(&clean["generalisation"]["bound"]), bound, max_relative = 1e-12);
    assert_relative_eq!(number(&clean["generalisation"]["gap"]), 4.0 / 3.0, max_relative = 1e-12);

    let saved = LOSSES.replace(',', ";").replace('.', ",").replace('\n', "\r\n;;\r\n");
    for (text, is_cut) in
        [(format!("\u{feff}My runs;;\r\n{saved}"), false), (format!("{LOSSES}5.5\n"), true)]
    {
        lab.write("a.csv", text);
        let found = lab.json(line);
        for key in ["beta", "beta_interval", "autocorrelation", "running_averages"] {
            assert_eq!(found[key], clean[key], "{key}");
        }
        assert_eq!(found["notes"].to_string().contains("`run0` is cut to the 3 epochs"), is_cut);
    }
    lab.write("log.csv", LOSSES.replace("run0", "train_loss"));
    assert!(lab.text("dynamics stability log.csv").contains("left out: `train_loss`"));
}

#[test]
fn a_step_just_past_the_predicted_threshold_diverges_on_ones_own_examples() {
    // The kernel's eigenvalues are 8 and 2.
    let lab = Lab::new();
    lab.write("line.csv", "x,y\n2.0,7.0\n-2.0,-5.0\n");
    let [below, above] = [0.248, 0.252]
        .map(|lr| lab.json(&format!("dynamics linear --model linear --data line.csv --lr {lr}")));
    assert_abs_diff_eq!(numbers(&below["measured"]["limit"])[..], [3.0, 1.0][..], epsilon = 1e-6);
    assert_eq!(
        json!([below["measured"]["diverged"], above["measured"]["diverged"]]),
        json!([false, true])
    );
    assert_abs_diff_eq!(number(&above["measured"]["rate"]), 1.016, epsilon = 1e-9);
}

#[test]
fn a_run_never_sees_the_example_that_it_leaves_out() {
    let lab = Lab::with_data();
    let mut changed = records(40, 10, 0);
    changed[3073 * 11..3073 * 12].fill(7);
    lab.write("other/data_batch_1.bin", changed);
    lab.write("other/test_batch.bin", records(10, 10, 1));
    let train = |data: &str, example: usize| {
        let line = TINY.replace("--data data", &format!("--data {data} --mean 0.5 --std 0.3"));
        let out = format!("{data}-{example}");
        lab.json(&format!(
            "{line} --epochs 2 --augment --label-noise 0.25 --leave-out {example} --out {out}"
        ));
        lab.read(&format!("{out}/model.safetensors"))
    };
    assert!(train("data", 11) == train("other", 11));
    assert!(train("data", 12) != train("other", 12));
    lab.refuses(&format!("{TINY} --leave-out 40"), &["example 40", "has 40"]);
    lab.refuses(&(TINY.replace("size 8", "size 2") + " --leave-out 0"), &["batch-size"]);
}

#[test]
fn a_leave_one_out_study_shards_resumes_and_gives_the_beta_of_its_runs() {
    let lab = lab_with(LEAVE_ONE_OUT);
    let planned = lab.json("study study.toml --out s --dry-run");
    assert_eq!(planned["runs"][11]["run"], "sam-label-noise=0.25-seed0-without2");
    lab.json("study study.toml --out s --shard 0/2");
    assert!(lab.text("dynamics stability s").contains("only the 2 finished runs of 3 count"));
    let output = lab.command("study study.toml --out s").output().unwrap();
    let text = String::from_utf8(output.stdout.clone()).unwrap();
    assert!(stderr_of(0, output).contains("6 of 12 runs to do"));
    assert!(
        text.contains("Runs that share a seed count as one")
            && text.contains("leave-one-out runs per method")
            && text.contains("Statistical stability"),
        "{text}"
    );
    lab.json(&format!(
        "{TINY} --epochs 4 --schedule constant --no-shuffle --method sam --label-noise 0.25 --leave-out 2 --out one"
    ));
    lab.assert_same_run("s/runs/sam-label-noise=0.25-seed0-without2", "one");

    let found = lab.json("dynamics stability s");
    let mean = |example: usize, key: &str| {
        let epochs = lab.metrics(&format!("s/runs/sam-label-noise=0.25-seed0-without{example}"));
        epochs[1..].iter().map(|it| number(&it[key])).sum::<f64>() / 3.0
    };
    let [a, b, c] = [0, 1, 2].map(|it| mean(it, "test_nll"));
    let (set, beta) = (&found["sets"][3], ((a - b).abs() + (a - c).abs() + (b - c).abs()) / 3.0);
    assert_eq!(
        json!([set["name"], set["baseline"]]),
        json!(["sam-label-noise=0.25", "sgd-label-noise=0.25"])
    );
    assert_relative_eq!(number(&set["beta"]), beta, max_relative = 1e-9);
    assert_relative_eq!(
        number(&set["beta_ratio"]["value"]),
        beta / number(&found["sets"][1]["beta"]),
        max_relative = 1e-9
    );
    let risk = &found["series"][3]["risk"];
    assert_eq!(
        json!([risk["examples"], risk["loss_cap"], set["generalisation"]["bound"]]),
        json!([39, null, null])
    );
    let capped = lab.json("dynamics stability s --loss-cap 1000");
    let bound = beta + (2.0 * beta + (2000.0 - beta) / 39.0) * (19.5 * 40f64.ln()).sqrt();
    assert_relative_eq!(
        number(&capped["sets"][3]["generalisation"]["bound"]),
        bound,
        max_relative = 1e-9
    );
    assert_relative_eq!(
        number(&risk["train_loss"]),
        (0..3).map(|it| mean(it, "train_loss")).sum::<f64>() / 3.0,
        max_relative = 1e-9
    );

    // The page holds the same series, and its command plans the same runs.
    let page = data(&lab, "s/report.html");
    assert_eq!(page["dynamics"]["series"], found["series"]);
    let command = page["reproductions"][0]["command"].as_str().unwrap();
    lab.write(
        "again.toml",
        command.split_once("'END'\n").unwrap().1.split_once("END\n").unwrap().0,
    );
    let again =
        lab.json("study again.toml --device cpu --out s --dry-run --measures flips --samples 2");
    assert!(again["runs"].as_array().unwrap().iter().all(|it| it["state"] == "done"), "{again}");

    // An ordinary run of the same settings is never pooled with these, and has no β.
    lab.json(&format!("{TINY} --epochs 4 --schedule constant --no-shuffle --out plain"));
    let arms = lab.json("compare s/runs/sgd-label-noise=0-seed0-without0 plain")["arms"].take();
    assert_eq!(
        json!([arms[0]["group"], arms[1]["group"]]),
        json!([{ "leave-one-out": "from seed 0" }, {}])
    );
    lab.refuses("dynamics stability plain", &["leave-one-out"]);
    lab.refuses("study study.toml --out t --leave-one-out 41", &["example 40"]);
}

#[test]
fn leave_one_out_runs_are_tested_over_their_seeds_and_each_seed_has_its_beta() {
    let lab = lab_with(
        "epochs = 1\nseeds = [0, 1]\nmethods = ['sgd', 'sam']\nleave-one-out = 2\nmeasures = []",
    );
    let found = lab.json("study study.toml --out s");
    let sum = |method: &str, seed: u8| -> f64 {
        let run = |example| lab.metrics(&format!("s/runs/{method}-seed{seed}-without{example}"));
        (0..2).map(|example| number(&run(example)[0]["test_nll"])).sum()
    };
    let [a, b] = [0, 1].map(|seed| sum("sam", seed) - sum("sgd", seed));
    let nll = &found["comparisons"][1];
    assert_eq!(json!([nll["metric"], nll["counts"]]), json!(["test_nll", [2, 2]]));
    assert_relative_eq!(number(&nll["paired"]["t"]), (a + b) / (a - b).abs(), max_relative = 1e-6);
    assert_eq!(lab.json("compare s/runs.csv")["comparisons"][1]["paired"], nll["paired"]);

    let set = lab.json("dynamics stability s")["sets"][3].take();
    assert_eq!(
        json!([set["name"], set["baseline"], set["runs"]]),
        json!(["sam, seed 1", "sgd, seed 1", 2])
    );
}

#[test]
fn tracking_the_curvature_changes_no_weight_and_survives_a_stop() {
    let lab = Lab::with_data();
    let line = format!("{TINY} --epochs 5 --method sam --momentum 0.5 --augment");
    let tracked = format!("{line} --curvature-every 2 --curvature-examples 8");
    lab.json(&format!("{line} --out plain"));
    lab.json(&format!("{tracked} --out whole"));
    assert!(lab.read("plain/model.safetensors") == lab.read("whole/model.safetensors"));
    for (epoch, it) in lab.metrics("whole").iter().enumerate() {
        assert_eq!(it.get("top_eigenvalue").is_some(), [1, 3, 4].contains(&epoch));
        if let Some(edge) = it.get("edge_of_stability") {
            assert_relative_eq!(number(edge), 3.0 / number(&it["lr"]));
            assert!(number(&it["top_eigenvalue"]) > 0.0 && it["curvature_examples"] == 8);
        }
    }

    let mut child = lab.command(&format!("{tracked} --out broken")).spawn().unwrap();
    while !lab.path("broken/metrics.jsonl").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    lab.json(&format!("{tracked} --out broken"));
    lab.assert_same_run("whole", "broken");
    lab.refuses(&format!("{line} --out broken"), &["curvature-every was 2"]);
    lab.json("report whole");
    let curve = data(&lab, "report.html")["runs"][0]["curves"]["top_eigenvalue"].take();
    assert_relative_eq!(
        number(&curve[3]),
        number(&lab.metrics("whole")[3]["top_eigenvalue"]),
        max_relative = 1e-6
    );
}

#[test]
fn a_page_gathers_saved_results_and_files_of_runs_and_gives_them_back() {
    let lab = Lab::new();
    lab.write("losses.csv", LOSSES);
    let lines = [
        "orbit",
        "bifurcation --rates 4 --steps 20",
        "linear --model linear",
        "stability losses.csv --run-up 1",
    ];
    let saved = lines.map(|line| lab.json(&format!("dynamics {line}")));
    (0..).zip(&saved).for_each(|(place, it)| lab.write(format!("{place}.json"), it.to_string()));
    lab.json("report 0.json 1.json 2.json 3.json losses.csv --out first.html");
    lab.json("report first.html");
    let found = data(&lab, "report.html")["dynamics"].take();
    assert_eq!(found["orbits"][0]["attractor"], saved[0]["attractor"]);
    assert_eq!(found["diagrams"][0]["columns"], saved[1]["columns"]);
    assert_eq!(found["linear"][0]["measured"], saved[2]["measured"]);
    assert_eq!(found["series"][0], saved[3]["series"][0]);
    assert_eq!(found["series"][1]["name"], "losses (2)");
    assert!(String::from_utf8(lab.read("report.html")).unwrap().contains("a cycle of period 4"));

    lab.write("new.json", r#"{"format": 999, "kind": "flatlab-orbit"}"#);
    lab.refuses("report new.json", &["new.json", "format 999"]);
    lab.write("bad.json", saved[2].to_string().replace("\"rank\":10", "\"rank\":0"));
    lab.refuses("report bad.json", &["bad.json", "do not match"]);
}
