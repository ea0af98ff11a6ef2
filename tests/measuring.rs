//! `probe`, `sharpness`, `rescale` and `bounds` as commands. Their numbers are held against PyTorch's
//! and SciPy's in `pytorch/`.

use approx::assert_abs_diff_eq;
use npyz::WriterBuilder;
use serde_json::json;

use crate::harness::{Lab, TINY, json_of, number, stderr_of};

fn lab_with_run() -> Lab {
    let lab = Lab::with_data();
    lab.json(&format!("{TINY} --epochs 10 --out run"));
    lab
}

#[test]
fn the_probe_gives_the_example_worked_with_numpy() {
    let lab = Lab::new();
    lab.write("logits.csv", "Exam logits\n\n2;1,9;0\n0;1;0,95\n1;0;3\n");
    let sigma = [
        [-0.1, 0.1, 0.0, 0.0, -0.1, 0.1, 0.1, 0.0, 0.0],
        [0.1, 0.0, -0.1, 0.2, 0.1, 0.0, 0.0, -0.1, -0.3],
        [0.0, 0.05, 0.1, 0.1, 0.1, 0.0, 0.0, 0.0, 0.2],
    ];
    let file = std::fs::File::create(lab.path("sigma.npy")).unwrap();
    let options = npyz::WriteOptions::<f64>::new().default_dtype().shape(&[3, 3, 3]);
    let mut writer = options.writer(file).begin_nd().unwrap();
    writer.extend(sigma.concat()).and_then(|()| writer.finish()).unwrap();
    lab.write("labels.txt", "0 2 2");

    let line = "probe logits.csv --sigma sigma.npy --labels labels.txt --save-rows rows.csv";
    let found = lab.json(line);
    let choices = json!([found["flips"], found["selected_trial"], found["worst_class"]]);
    assert_eq!(choices, json!([[2, 0, 0], 1, 2]));
    assert_abs_diff_eq!(number(&found["r_flat"]), 0.086_590_6, epsilon = 1e-7);
    assert_abs_diff_eq!(number(&found["accuracy"]), 2.0 / 3.0);
    assert_eq!(found["fragile_rows"], json!([1, 0, 2]));
    assert!(lab.text(line).contains("0.08659"));
    assert!(String::from_utf8(lab.read("rows.csv")).unwrap().contains("\n2,2,2.0,1.0,"));
}

#[test]
fn a_long_file_is_probed_in_batches_and_scores_as_eval_does() {
    let lab = lab_with_run();
    let scores = lab.json("eval run --device cpu --split train --save-logits logits.npy");
    lab.write("labels.csv", (0..40).map(|row| format!("{}\n", row % 10)).collect::<String>());
    let line = "probe logits.npy --labels labels.csv --batch-size 16";
    let found = lab.json(line);
    assert_eq!(found["batches"].as_array().unwrap().len(), 3);
    assert!(lab.text(line).contains("batches of 16"));
    for name in ["accuracy", "nll", "ece"] {
        assert_abs_diff_eq!(number(&found[name]), number(&scores[name]), epsilon = 1e-9);
    }
    lab.refuses(&format!("{line} --save-rows labels.csv"), &["would overwrite"]);
}

#[test]
fn measures_are_kept_with_a_run_and_leave_its_files_as_they_were() {
    let lab = lab_with_run();
    let files =
        || ["model.safetensors", "checkpoint.safetensors"].map(|it| lab.read(&format!("run/{it}")));
    let before = files();
    let line = "sharpness run --device cpu --measure absolute,normalized,adaptive,hessian --samples 3 --iterations 5 --json";
    let [first, second] = [0, 1].map(|_| lab.command(line).output().unwrap());
    let logs = [&first, &second].map(|it| stderr_of(0, it.clone()));
    assert!(
        logs[0].contains("evaluations of 40 images; results go to run/measures"),
        "{}",
        logs[0]
    );
    assert!(logs[1].contains("4 of 4 were measured before"), "{}", logs[1]);
    let found = json_of(first);
    assert_eq!(found, json_of(second));
    assert_eq!(found, lab.json(&line.replace("--json", "--again --threads 1")));
    assert!(files() == before);
    assert_eq!(found["absolute"]["losses"].as_array().unwrap().len(), 3);

    // A figure from part of the data never passes for one from all of it.
    let part = lab.json(&line.replace("--json", "--train-limit 10"));
    assert_eq!([&part["hessian"]["examples"], &found["hessian"]["examples"]], [10, 40]);
    assert_ne!(part["base_loss"], found["base_loss"]);
}

#[test]
fn a_slice_that_overflows_is_marked_and_the_rest_is_drawn() {
    let lab = lab_with_run();
    let line =
        "sharpness run --device cpu --measure slice,surface --points 3 --span 1e12 --plot loss.svg";
    let found = lab.json(line);
    let losses = found["slice"]["losses"].as_array().unwrap();
    assert!(losses[0].is_null() && losses[2].is_null(), "{losses:?}");
    assert_abs_diff_eq!(number(&losses[1]), number(&found["base_loss"]), epsilon = 1e-9);
    let picture = String::from_utf8(lab.read("loss.svg")).unwrap();
    assert!(picture.contains("overflowed") && !picture.contains("NaN"));
    assert!(lab.text(line).contains("overflowed"));
}

#[test]
fn a_sweep_starts_from_no_rise_at_no_radius() {
    let line = "sharpness run --device cpu --measure absolute --samples 4 --sweep 0.3,0";
    let sweep = lab_with_run().json(line)["sweep"].clone();
    let points =
        [0, 1, 2].map(|it| [&sweep[it]["radius"], &sweep[it]["absolute"]["value"]].map(number));
    assert_eq!([points[0], [points[1][0], points[2][0]]], [[0.0, 0.0], [0.01, 0.3]]);
    assert!(points[2][1] > points[1][1]);
}

#[test]
fn the_rescaling_table_marks_what_moved() {
    let found = lab_with_run().json("rescale run --device cpu --samples 5 --alpha 100");
    let moved = |version: usize| -> Vec<_> {
        assert!(number(&found["versions"][version]["largest_logit_change"]) < 1e-4);
        let figures = found["versions"][version]["figures"].as_array().unwrap().iter();
        figures.filter(|it| it["moved"] == true).map(|it| it["name"].as_str().unwrap()).collect()
    };
    assert_eq!(moved(1), ["absolute_sharpness"]);
    assert_eq!(moved(2), ["absolute_sharpness", "normalized_sharpness"]);
}

#[test]
fn bounds_stand_beside_the_measured_gap() {
    let lab = lab_with_run();
    let accuracy =
        |split| number(&lab.json(&format!("eval run --device cpu --split {split}"))["accuracy"]);
    let found = lab.json("bounds run --device cpu --beta 0.5 --loss-cap 2");
    let bounds = found["bounds"].as_array().unwrap();
    assert_abs_diff_eq!(
        number(&bounds[0]["gap"]),
        accuracy("train") - accuracy("test"),
        epsilon = 1e-12
    );
    assert_eq!(bounds.iter().filter(|it| it["vacuous"] == true).count(), 4, "{found}");
    assert!(lab.text("bounds run/model.safetensors --device cpu --data data").contains("--prior"));
    // The bounds are those of the training set's size, however few of its images are measured.
    let quick = lab.json("bounds run --device cpu --beta 0.5 --loss-cap 2 --train-limit 10");
    assert!((0..4).all(|it| quick["bounds"][it]["value"] == bounds[it]["value"]));
    for (given, missing) in [("", &["--beta", "--loss-cap"][..]), ("--beta 0.5", &["--loss-cap"])] {
        let found = lab.json(&format!("bounds run --device cpu {given}"));
        assert_eq!(
            json!([found["bounds"], found["missing"]]),
            json!([[bounds[0], bounds[2]], missing])
        );
    }
    lab.refuses("bounds run --device cpu --delta 2", &["delta"]);
}
