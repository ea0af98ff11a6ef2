//! FSFP against SGD in one of the paper's tables, with a permutation test that is counted out step by step.

use flatlab_results::chart::{Axis, Kind, Mark, Plot};
use flatlab_results::colour::{Colour, GREY, ORANGE, RED};
use flatlab_results::digits::significant;
use flatlab_web::bind;
use flatlab_web::chart::Chart;
use flatlab_web::controls::{Choice, Seed};
use flatlab_web::lessons::published::{self, PermutationTest, Table};
use leptos::prelude::*;

use super::settings::{Claim, Settings, Without};
use crate::parts::{Takeaway, figures};
use crate::player::{Player, autoplay};

const CLAIMS: &[(Claim, &str)] = &[
    (Claim::Resnet18, "Accuracy, ResNet-18"),
    (Claim::Resnet50, "Accuracy, ResNet-50"),
    (Claim::Absolute, "Absolute sharpness"),
    (Claim::Normalized, "Normalised sharpness"),
];

impl Claim {
    /// Its runs, and their unit.
    fn table(self) -> (&'static Table, &'static str) {
        match self {
            Self::Resnet18 => (&published::RESNET18_ACCURACY, "Test accuracy (%)"),
            Self::Resnet50 => (&published::RESNET50_ACCURACY, "Test accuracy (%)"),
            Self::Absolute => (&published::ABSOLUTE_SHARPNESS, "Absolute sharpness, ResNet-50"),
            Self::Normalized => {
                (&published::NORMALIZED_SHARPNESS, "Normalised sharpness, ResNet-50")
            }
        }
    }
}

const OMISSIONS: &[(Without, &str)] = &[
    (Without::None, "No run"),
    (Without::HighestSgd, "SGD’s highest"),
    (Without::HighestFsfp, "FSFP’s highest"),
];
/// The width of the histogram's bins, as a share of the largest difference.
const BIN: f64 = 1.0 / 12.0;

/// One method's runs in rising order, and how many of them are kept.
fn sorted(table: &Table, place: usize, without: Without) -> (Vec<f64>, usize) {
    let (method, mut runs) = table.methods[place];
    runs.sort_by(f64::total_cmp);
    let is_cut =
        matches!((method, without), ("sgd", Without::HighestSgd) | ("fsfp", Without::HighestFsfp));
    (runs.into(), runs.len() - usize::from(is_cut))
}

fn runs(claim: Claim, without: Without) -> Plot {
    let ((table, unit), mut marks) = (claim.table(), Vec::new());
    for (place, (method, _)) in table.methods.iter().enumerate() {
        let (runs, kept) = sorted(table, place, without);
        let points: Vec<_> = (0..)
            .zip(runs)
            .map(|(rank, run)| [place as f64 + 0.09 * f64::from(rank - 2), run])
            .collect();
        marks.push(Kind::Dots.of(
            method.to_uppercase(),
            Colour::of_method(method),
            points[..kept].to_vec(),
        ));
        marks.extend(points.get(kept).map(|&it| Kind::Rings.of("Left out", GREY, [it])));
    }
    let names = table.methods.iter().map(|it| it.0.to_uppercase()).collect();
    Plot { x: Axis::names("Method", names), y: Axis::new(unit), marks }
}

fn histogram(test: &PermutationTest, counted: usize) -> Plot {
    let largest = test.permuted.iter().fold(0.0, |most, it| it.abs().max(most));
    let (real, width) = (test.welch.difference, BIN * largest);
    let bin_counts = |differences: &mut dyn Iterator<Item = &f64>| {
        let mut bins: Vec<f64> = differences.map(|it| (it / width).round() + 0.0).collect();
        bins.sort_by(f64::total_cmp);
        bins.chunk_by(|a, b| a == b).map(|it| [it[0] * width, it.len() as f64]).collect::<Vec<_>>()
    };
    let (shown, bars) = (&test.permuted[..counted], Kind::Bars(0.85 * width));
    let tallest = bin_counts(&mut test.permuted.iter()).into_iter().map(|it| it[1]);
    Plot {
        x: Axis::new("“FSFP” less “SGD”").covering([-largest - width, largest + width]),
        y: Axis::count("Deals").covering(tallest.chain([0.0])),
        marks: vec![
            bars.of("All deals", GREY, bin_counts(&mut shown.iter())),
            bars.of(
                "As large",
                RED,
                bin_counts(&mut shown.iter().filter(|&&it| test.is_matched_by(it))),
            ),
            Mark::vertical("The real one", ORANGE, real),
        ],
    }
}

fn finding(claim: Claim, test: &PermutationTest) -> String {
    let welch = test.welch;
    let [size, low, high] =
        [welch.difference.abs(), welch.interval[0], welch.interval[1]].map(|it| significant(it, 3));
    let side = if welch.difference > 0.0 { "above" } else { "below" };
    let verdict =
        if welch.p < 0.05 { "support a difference" } else { "do not establish a difference" };
    let limit = match claim {
        Claim::Resnet18 | Claim::Resnet50 => {
            "They cannot say why: the paper has no control that adds plain noise in place of its penalty."
        }
        Claim::Absolute | Claim::Normalized => {
            "The paper lists five values for SAM, though it trained SAM twice."
        }
    };
    format!(
        "These runs {verdict}. FSFP’s mean is {size} {side} SGD’s, with a 95% interval from {low} to {high}. {limit}"
    )
}

pub fn view(settings: RwSignal<Settings>) -> impl IntoView {
    let choice = Memo::new(move |_| settings.with(|it| (it.claim, it.without, it.seed)));
    let test = Memo::new(move |_| {
        let (claim, without, seed) = choice.get();
        let [(own, kept), (other, others_kept)] =
            [1, 0].map(|it| sorted(claim.table().0, it, without));
        PermutationTest::of(&own[..kept], &other[..others_kept], seed)
            .expect("the paper's runs vary")
    });
    let (playing, steps) = (autoplay(), RwSignal::new(0));
    // A still picture shows the whole test.
    Effect::new(move || {
        steps.set(choice.with(|_| if playing.get_untracked() { 0 } else { usize::MAX }))
    });
    let total = move || test.read().permuted.len();
    let counted = move || steps.get().min(total());
    let values = move || {
        let it = test.read();
        let matched = it.permuted[..counted()]
            .iter()
            .filter(|&&difference| it.is_matched_by(difference))
            .count();
        let [own, other] = it.means.map(|it| significant(it, 4));
        Some([other, own, format!("{matched} of {}", counted()), significant(it.welch.p, 3)])
    };
    view! {
        <div class="stage">
            <div class="stack">
                <div class="grid">
                    <Chart
                        title=Signal::derive(move || format!("The runs in the paper’s Table {}", choice.get().0.table().0.number))
                        plot=Signal::derive(move || choice.with(|it| runs(it.0, it.1)))
                    />
                    <Chart title="Differences by chance alone" plot=Signal::derive(move || histogram(&test.read(), counted())) />
                </div>
                {figures(["SGD’s mean", "FSFP’s mean", "Deals as large as the real one", "Welch’s p"], values)}
                <p class="narration">{move || finding(choice.get().0, &test.read())}</p>
            </div>
            <div class="controls">
                <Player
                    playing
                    pace=45
                    is_over=Signal::derive(move || counted() == total())
                    step=move || *steps.write() += 1
                    reset=move || steps.set(0)
                />
                <Choice label="Look at" options=CLAIMS binding=bind!(settings.claim) />
                <Choice label="Leave out" options=OMISSIONS binding=bind!(settings.without) />
                <Seed binding=bind!(settings.seed) />
                <Takeaway text="The gain in accuracy stands out from chance. The far larger fall in absolute \
                    sharpness does not, because SGD’s own runs disagree so much." />
            </div>
        </div>
    }
}
