//! Each method's difference from its baseline, with its interval.

use flatlab_results::chart::{Axis, Figure, Kind, Mark};
use flatlab_results::colour::GREY;
use flatlab_results::digits::significant;
use flatlab_results::render::Column;

use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "differences",
    title: "Differences from the baseline",
    lead: "Each bar is a 95% interval, widened by Holm's correction for the number of methods. A \
           difference is significant if its bar is clear of the dashed line. A hollow dot could not \
           be tested.",
    needs: "finished runs of a method and of its baseline.",
    figures: |state| {
        state.with_scene(|it| it.charted.iter().filter_map(|&column| figure(it, column)).collect())
    },
    controls: None,
};

fn figure(scene: &Scene<'_>, column: Column<'_>) -> Option<Figure> {
    let (scale, unit) = if column.in_percent { (100.0, ", in points") } else { (1.0, "") };
    let (mut names, mut marks) = (Vec::new(), vec![Mark::vertical("", GREY, 0.0)]);
    let mut baselines = Vec::new();
    for it in scene.part.differences.iter().filter(|it| it.metric == column.name) {
        let arm = scene.arms.iter().find(|arm| arm.name == it.method);
        let Some((arm, difference)) = arm.zip(it.difference) else { continue };
        let point = |value: f64| [scale * value, names.len() as f64];
        let ends = it.interval.into_iter().flatten().map(point);
        marks.push(Kind::Intervals.of("95% interval", arm.colour, ends));
        let (kind, remark) = match it.holm_p {
            Some(p) => (Kind::Dots, format!("Holm p {}", significant(p, 3))),
            None => (Kind::Rings, "untested".into()),
        };
        marks.push(kind.of("difference", arm.colour, [point(difference)]).with_remarks([remark]));
        names.push(it.method.clone());
        baselines.push(it.baseline.as_str());
    }
    baselines.dedup();
    let baseline = if let [only] = baselines[..] { only } else { "its baseline" };
    let title = format!("{}, less that of {baseline}", column.words());
    Figure::in_rows(
        title,
        Axis::new(format!("difference in {}{unit}", column.words())),
        ("method", names),
        marks,
    )
}
