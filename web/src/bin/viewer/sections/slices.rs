//! The loss around the final weights, along a line and over a plane.

use std::collections::BTreeSet;

use flatlab_results::colour::{Colour, GREY};
use flatlab_results::digits::{figure, significant};
use flatlab_results::page::series::drawn;
use flatlab_results::page::{Record, Scan};
use flatlab_web::chart::{Axis, Kind};

use super::marks::{bundles, scaled};
use super::{Figure, Section};
use crate::scene::Scene;

const LEVELS: usize = 6;
/// The lowest losses' colour, and the highest's.
const SHADES: [Colour; 2] = [Colour([0xfd, 0xe7, 0x8a]), Colour([0x3b, 0x3f, 0x9b])];

pub const SECTION: Section = Section {
    id: "slices",
    title: "Slices of the loss",
    lead: "The final weights are at 0. Distances are along random directions, in units of each \
           filter's norm. A wider bowl is a flatter minimum.",
    needs: "runs measured with slice or surface.",
    figures: |state| {
        state.with_scene(|scene| lines(scene).into_iter().chain(surfaces(scene)).collect())
    },
    controls: None,
};

fn lines(scene: &Scene<'_>) -> Vec<Figure> {
    let scans = scene.runs().flat_map(|run| &run.scans).filter(|it| !it.is_surface());
    let ways: BTreeSet<&String> = scans.map(|it| &it.taken_on).collect();
    let figure = |way: &String| {
        let marks = bundles(scene, |run| {
            let scan = run.scans.iter().find(|it| !it.is_surface() && it.taken_on == *way);
            let points = scan.into_iter().flat_map(|it| it.offsets.iter().zip(&it.losses));
            points.map(|(&offset, &loss)| [offset.into(), drawn(loss)]).collect()
        });
        let axes =
            [Axis::new("offset, in filter norms"), scaled(Axis::new("loss, in nats"), &marks, 1)];
        Figure::new(format!("Along a line ({way})"), axes, marks)
    };
    ways.into_iter().filter_map(figure).collect()
}

/// All on one logarithmic scale of colour, so that they can be compared.
fn surfaces(scene: &Scene<'_>) -> Vec<Figure> {
    let scans = scene.runs().flat_map(|run| run.scans.iter().map(move |it| (run, it)));
    let scans: Vec<_> = scans.filter(|it| it.1.is_surface()).collect();
    let losses =
        scans.iter().flat_map(|it| &it.1.losses).map(|&it| drawn(it)).filter(|&it| it > 0.0);
    let [least, most] = [f64::min, f64::max].map(|end| losses.clone().reduce(end).unwrap_or(1.0));
    let edges =
        std::array::from_fn(|it| least * (most / least).powf((it + 1) as f64 / LEVELS as f64));
    let figure = |(run, scan): (&Record, &Scan)| {
        surface(
            format!("Over a plane: {}, {} ({})", run.method, run.which(), scan.taken_on),
            scan,
            edges,
        )
    };
    scans.into_iter().filter_map(figure).collect()
}

/// `edges` are the highest loss of each level.
fn surface(title: String, scan: &Scan, edges: [f64; LEVELS]) -> Option<Figure> {
    let (offsets, points) = (&scan.offsets, scan.offsets.len());
    let tiles = Kind::Tiles(f64::from(offsets[1] - offsets[0]));
    let level = |(place, edge): (usize, f64)| {
        let colour = SHADES[0].towards(SHADES[1], place as f32 / (LEVELS - 1) as f32);
        tiles.of(format!("loss ≤ {}", significant(edge, 3)), colour, [])
    };
    let mut marks: Vec<_> = edges.into_iter().enumerate().map(level).collect();
    marks.push(tiles.of("overflowed", GREY, []));
    for (index, loss) in scan.losses.iter().map(|it| it.map(f64::from)).enumerate() {
        let level = loss.map(|loss| edges[..LEVELS - 1].partition_point(|&edge| edge < loss));
        let mark = &mut marks[level.unwrap_or(LEVELS)];
        mark.points.push([offsets[index % points], offsets[index / points]].map(f64::from));
        mark.remarks.push(loss.map(figure).unwrap_or_default());
    }
    Figure::new(title, ["first direction", "second direction"].map(Axis::new), marks)
}
