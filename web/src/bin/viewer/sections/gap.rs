//! Each measure against the generalisation gap.

use flatlab_results::chart::Figure;
use flatlab_results::comparison::Correlation;
use flatlab_results::digits::significant;
use flatlab_results::figures::marks::log_if_wide;
use flatlab_results::render::Column;
use flatlab_results::runs::GAP;

use super::marks::scatter;
use crate::scene::{Scene, axis};
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "gap",
    title: "Does any measure predict the gap?",
    lead: "The gap is training accuracy less test accuracy. A measure that explained it would line the \
           dots up within each colour, and not only between colours. Each ρ is Spearman's, over all \
           methods' runs; its p is uncorrected.",
    needs: "finished runs with a gap and another figure.",
    figures: |state| {
        state.with_scene(|scene| {
            scene.part.correlations.iter().filter_map(|it| figure(scene, it)).collect()
        })
    },
    controls: None,
};

fn figure(scene: &Scene<'_>, it: &Correlation) -> Option<Figure> {
    let (measure, gap) = (scene.column(&it.metric)?, scene.column(GAP)?);
    let marks = scatter(scene, [measure.name, GAP]);
    let verdict =
        it.rho.zip(it.p).map(|(rho, p)| format!(": ρ {rho:+.2}, p {}", significant(p, 2)));
    let up = axis(Column { name: "generalisation gap", ..gap });
    let axes = [log_if_wide(axis(measure), &marks, 0), up];
    Figure::new(measure.words() + &verdict.unwrap_or_default(), axes, marks)
}
