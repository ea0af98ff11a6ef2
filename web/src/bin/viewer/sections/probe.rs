//! The live probe's charts, and its slider.

use flatlab_results::chart::{Axis, Figure, Kind, Rows};
use flatlab_results::digits::{figure, percent};
use flatlab_results::figures::marks::within_row;
use flatlab_web::bind;
use flatlab_web::controls::Slider;
use flatlab_web::table::Table;
use leptos::prelude::*;

use crate::picks::NOISES;
use crate::probed::{MAX_METHODS, Probed, sample};
use crate::section::Section;
use crate::state::State;

pub const SECTION: Section = Section {
    id: "probe",
    title: "Shake the predictions yourself",
    lead: "This page holds a sample of the test logits of one run of each method. It adds noise to \
           them here and now, with the same draws for all. R_flat is the mean, over batches of 128, \
           of the largest correlation in each. One run cannot show that methods differ.",
    needs: "finished runs that kept their predictions, or files of logits.",
    figures: |state| figures(&state.probed.read()),
    controls: Some(controls),
    has_figures: Some(|state| {
        state.with_scene(|it| it.arms.iter().any(|arm| sample(arm).is_some()))
    }),
    ..Section::USUAL
};

fn figures(probed: &[Probed]) -> Vec<Figure> {
    let (mut flips, mut correlations) = (Vec::new(), Vec::new());
    for (row, it @ Probed { colour, survey, .. }) in probed.iter().enumerate() {
        let dots = |name: &str, each: &str, values: Vec<f64>| {
            let place = |(index, &value)| [value, within_row(row, index, values.len())];
            let remarks = (0..values.len()).map(|index| format!("{each} {index}"));
            Kind::Dots.of(name, *colour, values.iter().enumerate().map(place)).with_remarks(remarks)
        };
        let tick = |name: &str, value| Kind::Ticks.of(name, *colour, [[value, row as f64]]);
        flips.push(dots(
            "drawn",
            "trial",
            survey.flips.iter().map(|&count| it.share(count as f64)).collect(),
        ));
        flips.push(tick("exact", it.share(survey.expected_flips())));
        correlations.push(dots("correlation", "class", survey.correlations.clone()));
        correlations.push(tick("R_flat", survey.r_flat));
    }
    let names = || probed.iter().map(|it| it.name.clone()).collect();
    let charts = [
        ("Flips in each trial, and their exact mean", Axis::percent("predictions flipped"), flips),
        (
            "Each class's correlation, and R_flat",
            Axis::new("correlation with the noise"),
            correlations,
        ),
    ];
    let chart = |(title, axis, marks): (&str, Axis, _)| {
        Figure::in_rows(title.into(), axis.covering([0.0]), ("Method", names()), marks)
            .map(|it| it.with_note("Of a sample of the test logits, from one run of each method."))
    };
    charts.into_iter().filter_map(chart).collect()
}

fn controls(state: State) -> AnyView {
    let picks = state.picks;
    let rows = Signal::derive(move || {
        let row = |it: &Probed| {
            let survey = &it.survey;
            [
                it.name.clone(),
                percent(it.share(survey.expected_flips())),
                percent(it.share(survey.flips[survey.selected_trial] as f64)),
                figure(survey.r_flat),
                figure(survey.median_margin()),
                it.source.clone(),
            ]
        };
        let header =
            ["Method", "Flip rate", "In the calmest trial", "R_flat", "Median margin", "Rows"];
        Rows::new(header, state.probed.read().iter().map(row))
    });
    let is_cut =
        move || state.with_scene(|it| it.arms.iter().filter_map(sample).count() > MAX_METHODS);
    view! {
        <div class="card probe">
            <Slider label="Noise on the logits, ε" stops=NOISES binding=bind!(picks.noise) />
            <Table title="The probe's figures" rows />
            <Show when=is_cut><p class="soft">"Only the first " {MAX_METHODS} " methods that are picked are probed."</p></Show>
        </div>
    }
    .into_any()
}
