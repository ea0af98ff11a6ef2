//! The loss around the final weights, along a line and over a plane.

use std::collections::BTreeSet;

use flatlab_results::chart::Figure;
use flatlab_results::figures::landscape::{self, Surface};
use flatlab_results::page::series::drawn;
use flatlab_results::page::{Record, Scan};

use super::marks::method_lines;
use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "slices",
    title: "Slices of the loss",
    lead: "The final weights are at 0. Distances are along random directions, in units of each \
           filter's norm. A wider bowl is a flatter minimum.",
    needs: "runs measured with slice or surface.",
    figures: |state| {
        state.with_scene(|scene| lines(scene).into_iter().chain(surfaces(scene)).collect())
    },
    ..Section::USUAL
};

fn lines(scene: &Scene<'_>) -> Vec<Figure> {
    let scans = scene.runs().flat_map(|run| &run.scans).filter(|it| !it.is_surface());
    let measurements: BTreeSet<&String> = scans.map(|it| &it.taken_on).collect();
    let figure = |measurement: &String| {
        let marks = method_lines(scene, |run| {
            let scan = run.scans.iter().find(|it| !it.is_surface() && it.taken_on == *measurement);
            let points = scan.into_iter().flat_map(|it| it.offsets.iter().zip(&it.losses));
            points.map(|(&offset, &loss)| [offset.into(), drawn(loss)]).collect()
        });
        landscape::slice(measurement, marks)
    };
    measurements.into_iter().filter_map(figure).collect()
}

fn surfaces(scene: &Scene<'_>) -> Vec<Figure> {
    let surface = |(run, scan): (&Record, &Scan)| Surface {
        title: format!(
            "{}, {} ({})",
            scene.part.title(&run.method).short(),
            run.which(),
            scan.taken_on
        ),
        offsets: scan.offsets.iter().map(|&it| it.into()).collect(),
        losses: scan.losses.iter().map(|&it| drawn(it)).collect(),
    };
    let scans = scene.runs().flat_map(|run| run.scans.iter().map(move |it| (run, it)));
    landscape::surfaces(&Vec::from_iter(scans.filter(|it| it.1.is_surface()).map(surface)))
}
