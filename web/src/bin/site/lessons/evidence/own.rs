//! The probe, on a file that the visitor drops.

use flatlab_results::chart::{Axis, Kind, Plot, Rows};
use flatlab_results::colour::RED;
use flatlab_results::digits::{figure, percent};
use flatlab_web::bind;
use flatlab_web::chart::Chart;
use flatlab_web::controls::{Choice, Notice, Slider};
use flatlab_web::lessons::logits::{self, Picture};
use flatlab_web::lessons::{Request, Scene};
use leptos::ev;
use leptos::prelude::*;
use web_sys::{File, HtmlInputElement};

use super::offer::{Offer, listed, when_dropped};
use super::settings::{Answer, Settings};
use crate::parts::{NOISES, captioned, figures};
use crate::training::{Training, kind};

const ANSWERS: &[(Answer, &str)] =
    &[(Answer::Auto, "Find out"), (Answer::Yes, "Yes"), (Answer::No, "No")];

fn findings(it: Picture) -> impl IntoView {
    let [rows, classes] = it.shape;
    let counted = it.flips.iter().sum::<usize>() as f64 / (it.flips.len() * rows) as f64;
    let names =
        ["Rows × classes", "Counted flip rate", "Exact flip rate", "Median margin", "R_flat"];
    let values = [
        format!("{rows} × {classes}"),
        percent(counted),
        percent(it.expected_flips / rows as f64),
        figure(it.median_margin),
        figure(it.r_flat),
    ];
    let scores = it.scores.map(|[accuracy, nll, ece]| {
        figures(["Accuracy", "NLL", "ECE"], move || {
            Some([percent(accuracy), figure(nll), figure(ece)])
        })
    });
    let plot = Plot {
        x: Axis::new("Noise scale ε").logarithmic(),
        y: Axis::percent("Exact flip rate").covering([0.0]),
        marks: vec![Kind::Line.of("Flip rate", RED, it.sweep)],
    };
    let fragile = it.fragile.iter().map(|&(row, class, margin, probability)| {
        [row.to_string(), class.to_string(), figure(margin), percent(probability)]
    });
    let fragile = Rows::new(["Row, from 0", "Predicts", "Margin", "Flips"], fragile);
    view! {
        {it.notes.into_iter().map(|it| view! { <p class="soft">{it}</p> }).collect_view()}
        {figures(names, move || Some(values.clone()))}
        {scores}
        <div class="grid">
            <Chart title="Flips at each scale of noise" plot />
            {captioned("Likeliest to flip", fragile)}
        </div>
    }
}

fn text_box(
    label: &'static str,
    settings: RwSignal<Settings>,
    field: fn(&mut Settings) -> &mut String,
) -> impl IntoView {
    view! {
        <label class="seed">
            <span>{label}</span>
            <input
                type="text"
                prop:value=move || field(&mut settings.get()).clone()
                on:change=move |event| settings.update(|it| *field(it) = event_target_value(&event))
            />
        </label>
    }
}

pub fn view(settings: RwSignal<Settings>) -> impl IntoView {
    let files = StoredValue::new_local(Vec::<File>::new());
    let latest = RwSignal::new(Offer::default());
    let take = move |given: Vec<File>| {
        let count = latest.try_with_untracked(|it| it.count)?;
        // A link's answers are for the first file. Any that have met a file were about that one.
        if count > 0 || settings.read_untracked().have_met_a_file() {
            settings.update(Settings::forget_answers);
        }
        let (offer, chosen) = Offer::of(count + 1, given);
        files.set_value(chosen);
        latest.set(offer);
        document().get_element_by_id("own").map(|it| it.scroll_into_view())
    };
    Effect::new(move |_| (latest.read().count > 0).then(|| settings.read().note_a_file()));
    let choose = move |event| {
        let input = event_target::<HtmlInputElement>(&event);
        input.files().filter(|it| it.length() > 0).and_then(|it| take(listed(&it)));
        // So that the same file can be chosen again, once it is mended.
        input.set_value("");
    };
    // A file dropped beside its mark would otherwise replace the page.
    let listeners = [
        window_event_listener(ev::dragover, |event| event.prevent_default()),
        window_event_listener(ev::drop, move |event| {
            event.prevent_default();
            when_dropped(&event, move |given| _ = take(given));
        }),
    ];
    on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));

    let scene = move || {
        let (it, file) = (settings.get(), latest.read().count);
        let [header, index, probabilities] = [it.header, it.index, it.probabilities]
            .map(|it| (it != Answer::Auto).then_some(it == Answer::Yes));
        let [key, label] = [it.key, it.label].map(|it| Some(it).filter(|it| !it.is_empty()));
        let Settings { seed, noise, columns, ignore, .. } = it;
        let scene =
            logits::Scene { file, key, header, index, probabilities, columns, ignore, label, seed };
        (file > 0 && latest.read().refusal.is_none())
            .then(|| Request::of(Scene::Logits(scene), noise))
    };
    let training =
        Training::of(scene, move || files.get_value().into_iter().map(Into::into).collect());
    let picture = training.picture(kind!(Logits));
    let problem = move || {
        let unread = |cause| format!("Cannot read logits from {}: {cause}", latest.read().read);
        let cause = training.problem.get().filter(|_| !training.is_busy());
        latest.get().refusal.or(cause.map(unread))
    };
    let is_shown = Memo::new(move |_| !training.is_busy());
    let status = move || match (latest.get(), training.is_busy()) {
        (Offer { count: 0, .. }, _) => {
            "Or drop files or a folder anywhere on this page. They stay on your device.".into()
        }
        (Offer { read, .. }, true) => format!("Shaking {read}…"),
        (Offer { read, unread, .. }, false) if unread.is_empty() => read,
        (Offer { read, unread, .. }, false) => format!("{read}. Not read: {unread}."),
    };
    // Answers that came with a link must not act unseen.
    let has_answers = settings.read_untracked().answers() != Settings::default().answers();
    view! {
        <h2 id="own">"Shake your own model"</h2>
        <div class="stage">
            <div class="stack own">
                <div class="drop">
                    <label>
                        "A file of logits, with a row for each example and a column for each class: \
                         CSV, a workbook, .npy, .npz or safetensors. A column, an array or a second file called “labels” adds accuracy."
                        <input type="file" multiple on:change=choose />
                    </label>
                    <p class="soft" role="status">{status}</p>
                </div>
                <Notice text=Signal::derive(problem) />
                {move || picture.get().filter(|_| is_shown.get()).map(findings)}
            </div>
            <div class="controls">
                <Slider label="Noise scale ε" stops=NOISES binding=bind!(settings.noise) />
                <details open=has_answers>
                    <summary>"If the file is misread"</summary>
                    <div class="stack">
                        <Choice label="First row names the columns (--header)" options=ANSWERS binding=bind!(settings.header) />
                        <Choice label="First column numbers the rows (--index)" options=ANSWERS binding=bind!(settings.index) />
                        <Choice label="Values are probabilities (--probabilities)" options=ANSWERS binding=bind!(settings.probabilities) />
                        {text_box("Array or sheet (--key, --sheet)", settings, |it| &mut it.key)}
                        {text_box("Classes (--columns)", settings, |it| &mut it.columns)}
                        {text_box("Labels (--label-column)", settings, |it| &mut it.label)}
                        {text_box("Leave out (--ignore)", settings, |it| &mut it.ignore)}
                    </div>
                </details>
            </div>
        </div>
    }
}
