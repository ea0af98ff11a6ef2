//! Each measure against the generalisation gap.

use flatlab_results::chart::Figure;
use flatlab_results::comparison::Correlation;
use flatlab_results::digits::significant;
use flatlab_results::figures::marks::log_if_wide;
use flatlab_results::runs::GAP;

use super::marks::scatter;
use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "gap",
    title: "Does any measure predict the gap?",
    lead: "The gap is training accuracy less test accuracy. A measure that explained it would line the \
           dots up within each colour, and not only between colours. So each ρ is Spearman's within \
           the colours. Its p is corrected for the number of measures; a score such as the NLL has none.",
    needs: "finished runs with a gap and another figure.",
    figures: |state| {
        state.with_scene(|scene| {
            scene.part.correlations.iter().filter_map(|it| figure(scene, it)).collect()
        })
    },
    ..Section::USUAL
};

fn figure(scene: &Scene<'_>, it: &Correlation) -> Option<Figure> {
    let (measure, gap) = (scene.column(&it.metric)?, scene.column(GAP)?);
    let marks = scatter(scene, [measure.name, GAP]);
    let p = it.holm_p.map(|p| format!(", Holm p {}", significant(p, 2))).unwrap_or_default();
    let verdict = it.rho.map(|rho| format!(": ρ {rho:+.2} within arms{p}"));
    let up = scene.axis(gap);
    let axes = [log_if_wide(scene.axis(measure), &marks, 0), up];
    Figure::new(measure.words() + &verdict.unwrap_or_default(), axes, marks)
}
