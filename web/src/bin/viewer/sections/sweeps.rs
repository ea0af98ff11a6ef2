//! Metrics against the settings that were swept.

use flatlab_results::chart::{Axis, Figure, Kind, Mark};
use flatlab_results::colour::{Colour, GREY};
use flatlab_results::figures::marks::log_if_wide;
use flatlab_results::figures::overview::mean_grids;
use flatlab_results::page::Record;
use flatlab_results::page::series::{Sweep, levels, spreads, sweeps};
use flatlab_results::render::Column;
use flatlab_results::titles::{self, Title};

use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "sweeps",
    title: "Sweeps",
    lead: "Each dot is a run, and each line or cell has the means. A dashed level is a baseline that has \
           a line's other settings. A setting that is picked from these \
           charts looks better than it is, since the same images would both choose it and judge it.",
    needs: "finished runs of one method at several values of a setting.",
    figures: |state| state.with_scene(figures),
    is_open: true,
    ..Section::USUAL
};

fn figures(scene: &Scene<'_>) -> Vec<Figure> {
    let mut figures =
        Vec::from_iter(scene.charted.iter().flat_map(|&it| mean_grids(&scene.part, it).0));
    for (setting, lines) in sweeps(&scene.runs().collect::<Vec<_>>()) {
        figures.extend(scene.charted.iter().filter_map(|&it| figure(scene, it, setting, &lines)));
    }
    figures
}

fn figure(
    scene: &Scene<'_>,
    column: Column<'_>,
    setting: &str,
    lines: &[Sweep<'_>],
) -> Option<Figure> {
    let arm_of = |name: &str| scene.arms.iter().find(|arm| arm.figures.method == name);
    let colour_of = |line: &Sweep<'_>| -> Colour {
        arm_of(&line.runs[0].1.method).map_or(GREY, |it| it.colour)
    };
    let mut marks = Vec::new();
    for line in lines {
        let point =
            |&(at, run): &(f64, &Record)| Some(([at, run.value(column.name)?], run.which()));
        let (points, remarks): (Vec<_>, Vec<_>) = line.runs.iter().filter_map(point).unzip();
        let means = spreads(points.clone()).into_iter().map(|it| [it.at, it.mean]);
        let name = Title::named(&line.name).short();
        marks.push(Kind::Line.of(format!("{name}, mean"), colour_of(line), means));
        marks.push(Kind::Dots.of(name, colour_of(line), points).with_remarks(remarks));
    }
    marks.iter().find(|it| !it.points.is_empty())?;
    let setting = titles::setting(setting);
    let axes = [log_if_wide(Axis::new(&setting), &marks, 0), scene.axis(column)];

    let arms: Vec<_> = scene.arms.iter().map(|arm| arm.figures).collect();
    marks.extend(levels(lines, &arms).into_iter().filter_map(|arm| {
        let (shown, mean) = (arm_of(&arm.method)?, arm.metrics.get(column.name)?.sample.mean);
        Some(Mark::horizontal(format!("{}, mean", shown.name), shown.colour, mean))
    }));
    Figure::new(format!("{} by {setting}", column.words()), axes, marks)
}
