//! Run folders that earlier releases wrote. These fixtures are never regenerated.

use approx::assert_abs_diff_eq;

use crate::harness::{Lab, fixture, number};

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
fn a_run_from_a_later_format_is_refused_as_such() {
    let lab = Lab::new();
    lab.write("run/config.toml", "format = 999");
    lab.refuses("eval run", &["format 999", "newer flatlab"]);
}
