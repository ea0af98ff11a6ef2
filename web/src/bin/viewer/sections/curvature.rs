//! The top Hessian eigenvalue through training, against the edge of stability.

use flatlab_results::chart::{Axis, Figure, Kind, Mark};
use flatlab_results::colour::GREY;
use flatlab_results::figures::marks::{Line, log_if_wide};
use flatlab_results::page::Record;
use flatlab_shared::measure::RESIDUAL;

use super::marks::{lone_place, lone_values, method_lines};
use crate::scene::{Arm, Scene};
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "curvature",
    title: "Curvature, and the edge of stability",
    lead: "The Hessian is that of the loss in training mode, on a sample of the examples. \
           The edge is 2(1 + μ)/η, for momentum μ and learning rate η; Nesterov's momentum divides it by \
           1 + 2μ. Where the loss curves more than that, full-batch gradient descent cannot come to rest. Small batches and SAM may keep a \
           run well below it. Some true eigenvalue lies within the residual of each estimate.",
    needs: "",
    figures: |state| state.with_scene(figures),
    ..Section::USUAL
};

/// One line if the methods share it, and otherwise one for each.
fn edges(scene: &Scene<'_>) -> Vec<Mark> {
    let edge = |arm: &Arm<'_>| {
        let each = arm.runs.iter().map(|run| run.curvature()).map(|[_, edge]| edge);
        let points = each.max_by_key(Vec::len).filter(|it| !it.is_empty())?;
        // One epoch makes no line.
        let kind = if points.len() == 1 { Kind::Rings } else { Kind::Dashed };
        Some(kind.of(format!("{}, edge", arm.name), arm.colour, points))
    };
    let edges: Vec<Mark> = scene.arms.iter().filter_map(edge).collect();
    match edges.iter().max_by_key(|it| it.points.len()) {
        Some(longest) if edges.iter().all(|it| longest.points.starts_with(&it.points)) => {
            vec![longest.kind.of("edge of stability", GREY, longest.points.clone())]
        }
        _ => edges,
    }
}

fn figures(scene: &Scene<'_>) -> Vec<Figure> {
    let top = |run: &Record| run.curvature()[0].clone();
    let edge = |run: &Record| run.curvature()[1].clone();
    let residual = |run: &Record| -> Line {
        run.curve(RESIDUAL).into_iter().filter(|it| it[1].is_finite()).collect()
    };
    let (mut tops, residuals) = (method_lines(scene, top), method_lines(scene, residual));
    if let Some(epoch) = lone_place(&tops) {
        let title = |what: &str| format!("{what}, at epoch {epoch}");
        let mut tops =
            lone_values(scene, title("Top Hessian eigenvalue"), Axis::new("eigenvalue"), top);
        let edges = scene.arms.iter().enumerate().filter_map(|(row, arm)| {
            let at = arm.runs.iter().find_map(|run| edge(run).pop())?[1];
            Some(Kind::Rings.of("edge of stability", GREY, [[at, row as f64]]))
        });
        if let Some(figure) = &mut tops {
            figure.plot.marks.extend(edges);
        }
        let residuals = lone_values(scene, title("Its residual"), Axis::new("residual"), residual);
        return tops.into_iter().chain(residuals).collect();
    }
    tops.extend(edges(scene));
    let figure = |(title, label, marks): (&str, &str, Vec<Mark>)| {
        let axes = [Axis::count("epochs trained"), log_if_wide(Axis::new(label), &marks, 1)];
        Figure::new(title.into(), axes, marks)
    };
    let charts = [
        ("Top Hessian eigenvalue", "eigenvalue", tops),
        ("The residual of each estimate", "residual", residuals),
    ];
    charts.into_iter().filter_map(figure).collect()
}
