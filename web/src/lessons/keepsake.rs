//! The race so far, as a result page to keep or send.

use flatlab_results::page::series::kept;
use flatlab_results::page::{Origin, Record, Report, Reproduction};
use flatlab_shared::Result;
use serde::{Deserialize, Serialize};

use super::points::Shape;
use super::race::{self, Lap, Run};

const CAVEAT: &str =
    "These are small networks, raced in a lesson. They say little about large ones.";
const AGAIN: &str = "To race again, run flatlab serve, and add this to the address that it gives.";

/// A curve's name, and its value in a lap.
type Curve = (&'static str, fn(&Lap) -> f64);

const CURVES: [Curve; 7] = [
    ("train_loss", |it| it.train_loss),
    ("test_accuracy", |it| it.test_accuracy),
    ("test_nll", |it| it.test_nll),
    ("test_ece", |it| it.test_ece),
    ("test_flip_rate", |it| it.flip_rate),
    ("test_r_flat", |it| it.r_flat),
    ("absolute_sharpness", |it| it.absolute_sharpness),
];

/// What goes into the page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scene {
    /// The race's settings.
    pub race: race::Scene,
    /// How it stands.
    pub picture: race::Picture,
    /// The fragment of the address that starts it again.
    pub link: Option<String>,
}

impl Scene {
    /// The page, given the viewer's `template`.
    pub fn page(&self, template: &str) -> Result<String> {
        let mut report = Report::from(self.picture.results());
        for (record, run) in report.runs.iter_mut().zip(&self.picture.runs) {
            self.fill(record, run);
        }
        report.notes.push(CAVEAT.into());
        report.reproductions.extend(self.link.clone().map(|command| Reproduction {
            group: Default::default(),
            remark: AGAIN.into(),
            command,
        }));
        report.to_page(template, None)
    }

    fn fill(&self, record: &mut Record, run: &Run) {
        let race::Scene { shape, lr, lambda, rho, label_noise, .. } = self.race;
        let named = |shape: Shape| [format!("{shape:?}").to_lowercase(), "mlp".into()];
        let [data, model] = shape.map_or(["fashion", "resnet8"].map(String::from), named);
        let own = [("fsfp", "lambda", lambda), ("sam", "rho", rho)];
        let own = own.into_iter().filter(|it| it.0 == run.method).map(|it| (it.1, it.2));
        let numbers =
            [("epochs", self.picture.epochs.into()), ("lr", lr), ("label-noise", label_noise)];
        let numbers = numbers.into_iter().chain(own).map(|(key, it)| (key, it.to_string()));
        let names = [("data", data), ("model", model), ("method", run.method.clone())];
        record.settings = numbers.chain(names).map(|(key, it)| (key.into(), it)).collect();
        let sizes = [
            ("width", race::WIDTH),
            ("batch-size", race::BATCH_SIZE),
            ("train-limit", flatlab_shared::data::LESSON_IMAGES[0]),
            ("test-limit", flatlab_shared::data::LESSON_IMAGES[1]),
        ];
        let sizes = sizes.into_iter().filter(|_| shape.is_none());
        record.settings.extend(sizes.map(|(key, it)| (key.into(), it.to_string())));

        let (version, device) = (env!("CARGO_PKG_VERSION").into(), "a web browser".into());
        record.origins.push(Origin { version, device, ..Origin::default() });
        record.stride = run.laps.first().map(|it| it.epoch);
        let curve = |(name, value): Curve| {
            (name.into(), run.laps.iter().map(|it| kept(value(it))).collect())
        };
        record.curves = CURVES.map(curve).into();
        record.predictions = run.predictions.clone();
    }
}
