//! The race so far, as a result page to keep or send.

use flatlab_shared::lessons::race::{Lap, Picture, Run};
use flatlab_shared::report::series::kept;
use flatlab_shared::report::{Origin, Record, Report, Reproduction, TEMPLATE};
use flatlab_web::controls::Notice;
use flatlab_web::{download, link};
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;

use super::{Data, LESSON, Settings};

const CAVEAT: &str =
    "These are small networks, raced in a lesson. They say little about large ones.";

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

fn fill(record: &mut Record, run: &Run, settings: &Settings, epochs: u32) {
    let [data, model] = match settings.data {
        Data::Spirals => ["spirals", "mlp"],
        Data::Moons => ["moons", "mlp"],
        Data::Clusters => ["clusters", "mlp"],
        Data::Fashion => ["fashion", "resnet8"],
    };
    let own = [("fsfp", "lambda", settings.lambda), ("sam", "rho", settings.rho)];
    let own = own.into_iter().filter(|it| it.0 == run.method).map(|it| (it.1, it.2));
    let numbers =
        [("epochs", epochs.into()), ("lr", settings.lr), ("label-noise", settings.label_noise)];
    let numbers = numbers.into_iter().chain(own).map(|(key, it)| (key.into(), it.to_string()));
    let names = [("data", data), ("model", model), ("method", &run.method)];
    record.settings = numbers.chain(names.map(|(key, it)| (key.into(), it.into()))).collect();

    let (version, device) = (env!("CARGO_PKG_VERSION").into(), "a web browser".into());
    record.origins.push(Origin { version, device, ..Origin::default() });
    record.stride = run.laps.first().map(|it| it.epoch);
    let curve =
        |(name, value): Curve| (name.into(), run.laps.iter().map(|it| kept(value(it))).collect());
    record.curves = CURVES.map(curve).into();
    record.predictions = run.predictions.clone();
}

fn report(settings: &Settings, picture: &Picture) -> Report {
    let mut report = Report::from(picture.results());
    for (record, run) in report.runs.iter_mut().zip(&picture.runs) {
        fill(record, run, settings, picture.epochs);
    }
    report.notes.push(CAVEAT.into());
    report.reproductions.extend(link::fragment(LESSON.route, settings).map(|command| {
        Reproduction {
            group: Default::default(),
            remark: "To race again, run flatlab serve, and add this to the address that it gives."
                .into(),
            command,
        }
    }));
    report
}

pub fn view(
    settings: RwSignal<Settings>,
    picture: Memo<Option<Picture>>,
    is_stale: Signal<bool>,
) -> impl IntoView {
    let problem = RwSignal::new(None);
    let save = move |_| {
        let Some(report) = picture.read().as_ref().map(|it| report(&settings.read(), it)) else {
            return;
        };
        spawn_local(async move {
            let template = download::fetch(TEMPLATE)
                .await
                .map_err(|_| "the site's viewer did not load".into());
            let page =
                template.and_then(|it| report.to_page(&it, None).map_err(|it| it.to_string()));
            let saved = page.map(|page| download::save("race.html", "text/html", &page));
            problem.try_set(saved.err().map(|cause| format!("The page is not saved: {cause}.")));
        });
    };
    view! {
        <button on:click=save disabled=move || is_stale.get() || picture.read().is_none()>"Save as a result page"</button>
        <Notice text=problem />
    }
}
