//! Reliability diagrams, and where the examples lie along them.

use flatlab_results::chart::{Axis, Figure, Kind};
use flatlab_results::colour::GREY;
use flatlab_results::page::series::{PooledBin, reliability};

use crate::scene::Scene;
use crate::section::Section;

pub const SECTION: Section = Section {
    id: "reliability",
    title: "Is the confidence earned?",
    lead: "Test images are sorted into 15 bins by the model's confidence. Below the diagonal, it is \
           surer than it should be. A bold line pools a method's runs; bins with few images are noisy.",
    needs: "finished runs that kept their predictions, or logits with labels.",
    figures: |state| state.with_scene(figures),
    ..Section::USUAL
};

fn figures(scene: &Scene<'_>) -> Vec<Figure> {
    let figure = |title: &str, up: &str, height: fn(&PooledBin) -> f64, guide: &[[f64; 2]]| {
        let line =
            |bins: &[PooledBin]| Vec::from_iter(bins.iter().map(|it| [it.confidence, height(it)]));
        let (mut below, mut above) = (vec![Kind::Dashed.of("", GREY, guide.to_vec())], Vec::new());
        for arm in &scene.arms {
            let each = arm.runs.iter().filter(|_| arm.runs.len() > 1);
            below.extend(
                each.map(|&run| Kind::Faint.of("", arm.colour, line(&reliability(&[run])))),
            );
            let pooled = line(&reliability(&arm.runs));
            let kind = if pooled.len() == 1 { Kind::Dots } else { Kind::Line };
            above.push(kind.of(&arm.name, arm.colour, pooled));
        }
        let axes =
            [Axis::percent("confidence").covering([0.0, 1.0]), Axis::percent(up).covering([0.0])];
        Figure::new(title.into(), axes, [below, above].concat())
    };
    let diagram = figure("Reliability", "accuracy", |it| it.accuracy, &[[0.0; 2], [1.0; 2]]);
    let shares = figure("Images in each bin", "share of the images", |it| it.share, &[]);
    diagram.into_iter().chain(shares).collect()
}
