//! What lies behind each figure of sharpness: its draws, and its dependence on the radius.

use std::collections::BTreeMap;

use flatlab_results::chart::{Axis, Figure, Kind};
use flatlab_results::figures::landscape;
use flatlab_results::figures::marks::{log_if_wide, within_row};
use flatlab_results::page::series::drawn;
use flatlab_results::page::{Draws, Record};

use super::marks::method_lines;
use crate::scene::Scene;
use crate::section::Section;

pub const DRAWS: Section = Section {
    id: "draws",
    title: "The draws behind sharpness",
    lead: "Each dot is the rise of the loss under one perturbation of the weights, in a line for each \
           run. Sharpness takes only the largest, so one stray draw can decide it.",
    needs: "runs measured by a study, or by flatlab sharpness.",
    figures: |state| state.with_scene(|scene| each(scene, draws)),
    ..Section::USUAL
};

pub const RADII: Section = Section {
    id: "radii",
    title: "Sharpness at other radii",
    lead: "Where lines cross, which method is flatter depends on the radius. A gap is a loss that \
           overflowed.",
    needs: "runs measured by flatlab sharpness --sweep.",
    figures: |state| state.with_scene(|scene| each(scene, sweep)),
    ..Section::USUAL
};

pub const ASCENT: Section = Section {
    id: "ascent",
    title: "The worst case",
    lead: "Gradient ascent looks for the highest loss within a ball around the final weights. Its \
           height is the sharpness that SAM minimises.",
    needs: "",
    figures: |state| state.with_scene(|scene| each(scene, ascent)),
    ..Section::USUAL
};

/// A measure's name, and how it was taken.
type Measurement<'a> = [&'a str; 2];

/// `figure` for each way in which the runs were measured, given every radius of every run.
fn each(
    scene: &Scene<'_>,
    figure: fn(&Scene<'_>, Measurement<'_>, &[f64]) -> Option<Figure>,
) -> Vec<Figure> {
    let mut measurements = BTreeMap::<Measurement<'_>, Vec<f64>>::new();
    for it in scene.runs().flat_map(|run| &run.draws) {
        measurements.entry([&it.measure, &it.taken_on]).or_default().push(it.radius);
    }
    measurements.values_mut().for_each(|radii| radii.sort_by(f64::total_cmp));
    measurements
        .iter()
        .filter_map(|(measurement, radii)| figure(scene, *measurement, radii))
        .collect()
}

fn taken<'a>(run: &'a Record, measurement: Measurement<'a>) -> impl Iterator<Item = &'a Draws> {
    run.draws.iter().filter(move |it| [it.measure.as_str(), &it.taken_on] == measurement)
}

/// The one of `radii` that most runs have; of several such, the middle one.
fn commonest(radii: &[f64]) -> Option<f64> {
    let mut sets: Vec<&[f64]> = radii.chunk_by(|a, b| a == b).collect();
    let most = sets.iter().map(|it| it.len()).max()?;
    sets.retain(|it| it.len() == most);
    Some(sets[sets.len() / 2][0])
}

fn ascent(scene: &Scene<'_>, measurement: Measurement<'_>, radii: &[f64]) -> Option<Figure> {
    let radius = commonest(radii).filter(|_| measurement[0] == landscape::WORST_CASE)?;
    let marks = method_lines(scene, |run| {
        let own = taken(run, measurement).find(|it| it.radius == radius);
        own.map(|it| landscape::ascent_line(it.rises.iter().map(|&rise| drawn(rise))))
            .unwrap_or_default()
    });
    landscape::ascent(&format!("{}, radius {radius}", measurement[1]), marks)
}

fn draws(scene: &Scene<'_>, measurement: Measurement<'_>, radii: &[f64]) -> Option<Figure> {
    let radius = commonest(radii).filter(|_| measurement[0] != landscape::WORST_CASE)?;
    let mut marks = Vec::new();
    for (row, arm) in scene.arms.iter().enumerate() {
        let (mut points, mut remarks) = (Vec::new(), Vec::new());
        for (index, run) in arm.runs.iter().enumerate() {
            let rises =
                taken(run, measurement).filter(|it| it.radius == radius).flat_map(|it| &it.rises);
            points.extend(rises.map(|&it| [drawn(it), within_row(row, index, arm.runs.len())]));
            remarks.resize(points.len(), run.which());
        }
        marks.push(Kind::Dots.of("rise", arm.colour, points).with_remarks(remarks));
    }
    let names = scene.arms.iter().map(|it| it.name.clone()).collect();
    let title = format!("{} sharpness at radius {radius} ({})", measurement[0], measurement[1]);
    Figure::in_rows(
        title,
        log_if_wide(Axis::new("rise of the loss, in nats"), &marks, 0),
        ("Method", names),
        marks,
    )
}

fn sweep(scene: &Scene<'_>, measurement: Measurement<'_>, radii: &[f64]) -> Option<Figure> {
    (radii.first() < radii.last()).then_some(())?;
    let marks = method_lines(scene, |run| {
        let mut points: Vec<[f64; 2]> =
            taken(run, measurement).map(|it| [it.radius, drawn(it.value)]).collect();
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        // A run that was not swept would move the mean at its one radius alone.
        if points.len() > 1 { points } else { Vec::new() }
    });
    landscape::sharpness_by_radius(measurement[0], measurement[1], marks)
}
