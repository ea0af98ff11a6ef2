//! Writes a race as a result page.

use flatlab_results::page::series::kept;
use flatlab_results::page::{Origin, Record, Report, Reproduction};
use flatlab_shared::Result;
use flatlab_shared::data::LESSON_IMAGES;

use crate::lessons::points::Shape;
use crate::lessons::race::{self, EpochMetrics, Run};
use crate::lessons::result_page::Scene;

const CAVEAT: &str =
    "These are small networks, raced in a lesson. They say little about large ones.";
const AGAIN: &str = "To race again, run flatlab serve, and add this to the address that it gives.";

/// A curve's name, and its value after an epoch.
type Curve = (&'static str, fn(&EpochMetrics) -> f64);

const CURVES: [Curve; 7] = [
    ("train_loss", |it| it.train_loss),
    ("test_accuracy", |it| it.test_accuracy),
    ("test_nll", |it| it.test_nll),
    ("test_ece", |it| it.test_ece),
    ("test_flip_rate", |it| it.flip_rate),
    ("test_r_flat", |it| it.r_flat),
    ("absolute_sharpness", |it| it.absolute_sharpness),
];

/// The page, given the viewer's `template`.
pub(super) fn write(scene: &Scene, template: &str) -> Result<String> {
    let mut report = Report::from(scene.picture.results());
    for (record, run) in report.runs.iter_mut().zip(&scene.picture.runs) {
        fill(scene, record, run);
    }
    report.notes.push(CAVEAT.into());
    report.reproductions.extend(scene.link.clone().map(|command| Reproduction {
        group: Default::default(),
        remark: AGAIN.into(),
        command,
    }));
    report.to_page(template, None)
}

fn fill(scene: &Scene, record: &mut Record, run: &Run) {
    let race::Scene { shape, lr, lambda, rho, label_noise, .. } = scene.race;
    let named = |shape: Shape| [format!("{shape:?}").to_lowercase(), "mlp".into()];
    let [data, model] = shape.map_or(["fashion", "resnet8"].map(String::from), named);
    let own = [("fsfp", "lambda", lambda), ("sam", "rho", rho)];
    let own = own.into_iter().filter(|it| it.0 == run.method).map(|it| (it.1, it.2));
    let numbers =
        [("epochs", scene.picture.epochs.into()), ("lr", lr), ("label-noise", label_noise)];
    let numbers = numbers.into_iter().chain(own).map(|(key, it)| (key, it.to_string()));
    let names = [("data", data), ("model", model), ("method", run.method.clone())];
    record.settings = numbers.chain(names).map(|(key, it)| (key.into(), it)).collect();
    let sizes = [
        ("width", race::WIDTH),
        ("batch-size", race::BATCH_SIZE),
        ("train-limit", LESSON_IMAGES[0]),
        ("test-limit", LESSON_IMAGES[1]),
    ];
    let sizes = sizes.into_iter().filter(|_| shape.is_none());
    record.settings.extend(sizes.map(|(key, it)| (key.into(), it.to_string())));

    let (version, device) = (env!("CARGO_PKG_VERSION").into(), "a web browser".into());
    record.origins.push(Origin { version, device, ..Origin::default() });
    record.stride = run.history.first().map(|it| it.epoch);
    let curve = |(name, value): Curve| {
        (name.into(), run.history.iter().map(|it| kept(value(it))).collect())
    };
    record.curves = CURVES.map(curve).into();
    record.predictions = run.predictions.clone();
}
