//! A sweep on the validation images, and what was chosen from it.

use super::overview::{Colours, axis, run_row, runs_in_rows};
use crate::chart::Figure;
use crate::comparison::Selection;
use crate::render::Part;

/// For each choice, a row for every arm that it was made from.
pub fn figures(part: &Part<'_>, colours: &Colours<'_>) -> Vec<Figure> {
    let figure = |selection: &&Selection| {
        let column = *part.columns.iter().find(|it| it.name == selection.metric)?;
        let arms = part.arms.iter().filter(|arm| selection.arms.contains(&arm.method));
        let rows = arms.map(|arm| {
            let (name, colour, runs) = run_row(part, &arm.method, column, colours);
            (if arm.method == selection.chosen { format!("✓ {name}") } else { name }, colour, runs)
        });
        let title = format!("{} chose {}", column.words(), part.title(&selection.chosen).short());
        runs_in_rows(title, axis(part, column), rows.collect())
    };
    part.selections.iter().filter_map(figure).collect()
}
