//! Users' tables, loss series and logits, from the file to the answer. Expected values are in closed form.

use approx::assert_relative_eq;
use serde_json::json;

use crate::harness::{Lab, number};

/// Differences of 1 and 3 on two seeds: t = 2 on one degree of freedom, which is Cauchy's.
const RUNS: [(&str, u32, f64); 4] =
    [("sgd", 0, 10.0), ("sgd", 1, 50.0), ("sam", 0, 11.0), ("sam", 1, 53.0)];

fn rows(header: &str, row: impl Fn(&str, u32, f64) -> String) -> String {
    RUNS.iter().fold(format!("{header}\n"), |text, &(method, seed, score)| {
        text + &row(method, seed, score) + "\n"
    })
}

#[test]
fn logs_exports_and_repeats_give_the_test_of_the_plain_table() {
    let lab = Lab::new();
    let plain =
        rows("method,seed,mAP@0.5", |method, seed, score| format!("{method},{seed},{score}"));
    let epochs =
        |method: &str, seed, score| format!("{method},{seed},0,5\n{method},{seed},1,{score}");
    lab.write("log.csv", rows("method,seed,epoch,mAP@0.5", epochs));
    lab.write("part.csv", plain.lines().take(4).collect::<Vec<_>>().join("\n"));
    lab.write("total.csv", format!("{plain}Total,4,124\n"));
    let exported = |method: &str, seed, score| {
        format!("fox-{score},finished,9{score},{method},{seed},{score}")
    };
    lab.write("wandb.csv", rows("Name,State,Runtime,optimizer,seed,mAP@0.5", exported));
    lab.write(
        "odd.csv",
        rows("kind,shift,seed,mAP@0.5,x", |method, seed, score| {
            format!("{method},s{seed},{seed},{score},1")
        }),
    );
    for paths in [
        "log.csv",
        "part.csv total.csv",
        "wandb.csv",
        "odd.csv --method-column kind --metrics map@0.5 --ignore shift",
    ] {
        let found = lab.json(&format!("compare {paths}"));
        assert_eq!(
            (&found["metrics"], &found["comparisons"][0]["counts"]),
            (&json!(["mAP@0.5"]), &json!([2, 2])),
            "{paths}"
        );
        let p = 1.0 - 2.0 * 2f64.atan() / std::f64::consts::PI;
        assert_relative_eq!(number(&found["comparisons"][0]["holm_p"]), p, max_relative = 1e-9);
    }
    lab.refuses("compare log.csv --settings size", &["no column `size`"]);

    let inferred = "each run's result is its last row by `epoch`";
    assert!(lab.json("compare log.csv")["inferred"][0].as_str().unwrap().contains(inferred));
    let text = lab.text("compare log.csv").replace('\n', " ");
    assert!(text.contains(inferred) && text.contains("from SGD in mAP@0.5"), "{text}");
    lab.json("report log.csv");
    let page = String::from_utf8(lab.read("report.html")).unwrap();
    let (shown, data) = page.split_once("id=\"flatlab-report\"").unwrap();
    assert!(shown.contains("last row by `epoch`") && data.contains("[[0.0,5.0],[1.0,53.0]]"));
}

#[test]
fn beta_rests_on_the_runs_that_finished_and_on_nothing_else() {
    let lab = Lab::new();
    // The time averages are 1.5 and 4.
    lab.write("a.csv", "Relative Time (Process),lr,run0,run1,run2\n0.5,0.1,1,3,9\n7.5,0.1,2,5,\n");
    let found = lab.json("dynamics stability a.csv");
    assert_eq!(json!([found["runs"], found["beta"]]), json!([2, 2.5]));
    assert!(found["notes"].to_string().contains("`run2` is left out: it ends after 1 of 2 epochs"));
    assert_eq!(lab.json("dynamics stability a.csv --columns run0")["beta"], json!(null));

    for (version, [first, second]) in [[1, 2], [3, 5]].into_iter().enumerate() {
        let log = format!("epoch,step,train_loss,val_loss\n0,3,7,\n0,4,,{first}\n1,9,,{second}\n");
        lab.write(format!("logs/version_{version}/metrics.csv"), log);
    }
    let found =
        lab.json("dynamics stability logs/version_0/metrics.csv logs/version_1/metrics.csv");
    assert_eq!(json!([found["name"], found["beta"]]), json!(["logs", 2.5]));
}

#[test]
fn probabilities_are_scored_on_the_rows_that_their_ids_label() {
    let lab = Lab::new();
    lab.write("p.csv", "id,cat,dog\nx,0.9,0.1\ny,0.25,0.75\nz,0.5,0.5\n");
    lab.write("labels.csv", "id,label\nz,-100\ny,0\nx,0\n");
    let line = "probe p.csv --labels labels.csv";
    let found = lab.json(line);
    assert_eq!(
        json!([found["rows"], found["labelled_rows"], found["accuracy"]]),
        json!([3, 2, 0.5])
    );
    assert_relative_eq!(number(&found["nll"]), -(0.9f64 * 0.25).ln() / 2.0, max_relative = 1e-12);
    assert_relative_eq!(number(&found["margins"][0]), 9f64.ln(), max_relative = 1e-12);
    let text = lab.text(line);
    assert!(["probabilities", "by id", "not scored"].iter().all(|it| text.contains(it)), "{text}");
}
