//! A run folder's curves, predictions and measures, as a report holds them.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::measure::Outcome;

use super::observer::Observer;
use crate::figures::spectrum::Hessian;
use crate::gather::discovered::DiscoveredRun;
use crate::page::series::kept;
use crate::page::{Draws, Origin, Passage, Record, Scan};
use crate::runs::Status;
use crate::stored::measures::{END, END_DIGEST, Measurement, Split};
use crate::stored::metrics::{CURVATURE_EXAMPLES, EpochMetrics};
use crate::stored::predictions;

/// A chart has no room for more of a run's draws.
const MAX_DRAWS: usize = 200;
/// These describe the device or a measurement, not the training.
const NOT_DRAWN: [&str; 3] = ["device_bytes", "device_reserved_bytes", CURVATURE_EXAMPLES];

pub(crate) fn add(record: &mut Record, discovered: &DiscoveredRun, observer: &dyn Observer) {
    discovered.measurements.iter().for_each(|measurement| add_measure(record, measurement));
    if let Some(logged) = &discovered.logged {
        record.origins =
            vec![Origin { version: logged.about.version.clone(), ..Origin::default() }];
        let last = logged.about.measures.iter().rev().filter(|it| logged.is_final(it));
        let of_tests =
            last.filter(|it| it.split == Split::Test && record.status == Status::Finished);
        record.predictions =
            of_tests.filter_map(|it| it.predictions.clone()).next().unwrap_or_default();
    }
    let Some(stored) = &discovered.stored else { return };
    record.origins = stored.config.origins();
    record.curves = curves(&stored.epochs);
    if record.status == Status::Finished {
        match predictions::read(&discovered.folder) {
            Ok(predictions) => record.predictions = predictions.unwrap_or_default(),
            Err(cause) => observer.note(&format!("warning: {cause:#}")),
        }
    }
}

fn curves(epochs: &[EpochMetrics]) -> BTreeMap<String, Vec<Option<f32>>> {
    let mut curves = BTreeMap::<String, Vec<Option<f32>>>::new();
    for (index, epoch) in epochs.iter().enumerate() {
        let training = [("train_loss", epoch.train_loss), ("train_accuracy", epoch.train_accuracy)];
        let scores = training.into_iter().chain(epoch.test_scores());
        let diagnostics = epoch.diagnostics.iter().map(|(name, it)| (name.as_str(), it.as_f64()));
        let all = scores.map(|(name, it)| (name, Some(it))).chain(diagnostics);
        for (name, value) in all.filter(|it| !NOT_DRAWN.contains(&it.0)) {
            let curve = curves.entry(name.into()).or_insert_with(|| vec![None; epochs.len()]);
            curve[index] = value.and_then(kept);
        }
    }
    curves
}

fn add_measure(record: &mut Record, measurement: &Measurement) {
    let Measurement { request, scores, outcome, .. } = measurement;
    let is_told = |(name, value): &(&String, &serde_json::Value)| {
        !(["radius", END, END_DIGEST].contains(&name.as_str()) || (*name == "seed" && **value == 0))
    };
    let settings = request.settings.iter().filter(is_told);
    let settings: String = settings.map(|(name, value)| format!(", {name} {value}")).collect();
    let taken_on = measurement.variant().images() + &settings;
    match (outcome, request.settings.get("radius").and_then(|it| it.as_f64())) {
        (Outcome::Sharpness(it), Some(radius)) => {
            let rises = it.losses.iter().map(|loss| kept((*loss)? - scores.nll));
            let (value, rises) = (it.value.and_then(kept), rises.take(MAX_DRAWS).collect());
            record.draws.push(Draws {
                measure: request.measure.clone(),
                taken_on,
                radius,
                value,
                rises,
            });
        }
        (Outcome::Slice(it), _) => record.scans.push(Scan {
            taken_on,
            offsets: it.offsets.iter().map(|&it| it as f32).collect(),
            losses: it.losses.iter().map(|it| it.and_then(kept)).collect(),
        }),
        (Outcome::Spectrum(it), _) => record.spectra.push(Hessian::of(it, taken_on)),
        (Outcome::Path(it), _) => record.paths.push(Passage {
            taken_on,
            to: request
                .settings
                .get(END)
                .and_then(|it| it.as_str())
                .unwrap_or("another model")
                .into(),
            losses: it.losses.iter().map(|it| it.and_then(kept)).collect(),
        }),
        _ => {}
    }
}

/// Keeps what is bulky, logits and surfaces, for the first run of each arm that has it.
pub(crate) fn thin_out(runs: &mut [Record]) {
    let (mut with_logits, mut with_surface) = (BTreeSet::new(), BTreeSet::new());
    for Record { group, method, predictions, scans, .. } in runs {
        let arm = (&*group, &*method);
        predictions.logits.take_if(|_| !with_logits.insert(arm));
        scans.retain(|it| !it.is_surface() || with_surface.insert((arm, it.taken_on.clone())));
    }
}
