//! Training steps against PyTorch's, as `tests/pytorch/make_fixture.py` recorded them.
//!
//! `FLATLAB_PARITY_FIXTURE` names a freshly made fixture to use in place of the committed one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::harness::{Lab, fixture, number, tensors};

/// On the running statistics' update. That on the weights' update comes with each case.
const STATISTICS_TOLERANCE: f64 = 2e-4;

type Tensors = BTreeMap<String, Vec<f64>>;

#[derive(Deserialize)]
struct Case {
    flags: String,
    init: String,
    update: String,
    tolerance: f64,
    faults: Vec<String>,
    epochs: Vec<BTreeMap<String, f64>>,
}

/// The larger of the two relative errors, ‖ours − PyTorch's‖ / ‖PyTorch's‖, in units of its tolerance.
fn distance(update: &Tensors, reference: &Tensors, tolerance: f64) -> f64 {
    assert!(update.keys().eq(reference.keys()));
    let mut sums = [[0.0; 2]; 2];
    for (name, expected) in reference.iter().filter(|(name, _)| !name.ends_with("tracked")) {
        let [error, size] = &mut sums[usize::from(name.contains("running"))];
        *error += update[name].iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        *size += expected.iter().map(|it| it * it).sum::<f64>();
    }
    let errors = sums.map(|[error, size]| (error / size).sqrt());
    println!("  weights {:.1e}, statistics {:.1e}", errors[0], errors[1]);
    assert!(errors.iter().all(|error| error.is_finite()));
    (errors[0] / tolerance).max(errors[1] / STATISTICS_TOLERANCE)
}

#[test]
fn each_method_moves_weights_and_statistics_as_pytorch_does_and_no_planted_fault_does() {
    let folder =
        std::env::var_os("FLATLAB_PARITY_FIXTURE").map_or(fixture("parity"), PathBuf::from);
    let lab = Lab::new();
    lab.copy_in(&folder, ".");
    let cases: Vec<Case> = serde_json::from_slice(&lab.read("cases.json")).unwrap();
    assert!(cases.len() >= 4);
    for (index, Case { flags, init, update, tolerance, faults, epochs }) in
        cases.into_iter().enumerate()
    {
        let run = format!("run{index}");
        lab.json(&format!(
            "train --device cpu --data data --no-shuffle --init {init} {flags} --out {run}"
        ));
        let start = tensors(&lab.path(&init));
        let mut ours = tensors(&lab.path(format!("{run}/model.safetensors")));
        for (name, values) in &mut ours {
            values.iter_mut().zip(&start[name]).for_each(|(value, start)| *value -= start);
        }

        println!("{update}");
        let reference = tensors(&lab.path(&update));
        assert!(distance(&ours, &reference, tolerance) < 1.0, "{update}");
        assert_eq!(ours["bn1.num_batches_tracked"], reference["bn1.num_batches_tracked"]);
        for fault in faults {
            println!("{fault}");
            assert!(
                distance(&ours, &tensors(&lab.path(&fault)), tolerance) > 2.0,
                "{fault} would pass"
            );
        }
        let metrics = lab.metrics(&run);
        assert_eq!(metrics.len(), epochs.len());
        for (found, expected) in metrics.iter().zip(epochs) {
            for (name, expected) in expected {
                let found = number(&found[&name]);
                assert!(
                    (found - expected).abs() < 1e-3 * expected.max(0.01),
                    "{update}: {name} is {found}, not {expected}"
                );
            }
        }
    }
}
