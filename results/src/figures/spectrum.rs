//! The Hessian's top eigenvalues, the density of all of them, and its trace layer by layer.

use std::f64::consts::TAU;

use flatlab_shared::measure::Spectrum;
use serde::{Deserialize, Serialize};

use super::marks::{Line, log_if_wide, mean_lines};
use crate::chart::{Axis, Figure, Kind};
use crate::colour::Colour;

/// The places at which a density is drawn, and its bumps' standard deviation, in steps between them.
const PLACES: u32 = 240;
const BLUR: f64 = 1.5;
/// Less of the spectrum than this, within a bump, is drawn as this much. One weight in a billion shows.
const LEAST_SHARE: f64 = 1e-10;

/// What `spectrum` found, as it is drawn and as a page holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hessian {
    /// The images and settings that it is of.
    pub taken_on: String,
    /// The top ones, in falling order.
    pub eigenvalues: Vec<f32>,
    /// Each eigenvalue that stands for a part of the spectrum, and that part's share.
    pub density: Vec<[f32; 2]>,
    /// Each layer's name and trace.
    pub layers: Vec<(String, f32)>,
}

impl Hessian {
    /// All of `spectrum` that is drawn.
    pub fn of(spectrum: &Spectrum, taken_on: String) -> Self {
        let Spectrum { eigenvalues, density, layers, .. } = spectrum;
        let nodes = density.eigenvalues.iter().zip(&density.weights);
        Self {
            taken_on,
            eigenvalues: eigenvalues.iter().map(|&value| value as f32).collect(),
            density: nodes.map(|(&node, &weight)| [node as f32, weight as f32]).collect(),
            layers: layers.iter().map(|layer| (layer.name.clone(), layer.trace as f32)).collect(),
        }
    }
}

/// A legend's name, its colour, and the runs under it.
pub type Set<'a> = (&'a str, Colour, Vec<&'a Hessian>);

/// The three charts of `sets`, all of which were `taken_on` the same.
pub fn figures(sets: &[Set<'_>], taken_on: &str) -> Vec<Figure> {
    let all = || sets.iter().flat_map(|set| set.2.iter().copied());
    let marks = |line: &dyn Fn(&Hessian) -> Line| {
        let lines = |runs: &[&Hessian]| runs.iter().map(|run| line(run)).collect();
        mean_lines(sets.iter().map(|(name, colour, runs)| (*name, *colour, lines(runs))).collect())
    };
    let top = marks(&|run| numbered(run.eigenvalues.iter().copied()));
    let axes = [Axis::count("rank"), log_if_wide(Axis::new("eigenvalue"), &top, 1)];
    let top = Figure::new(format!("Top eigenvalues of the Hessian ({taken_on})"), axes, top);

    let nodes = all().flat_map(|run| &run.density).map(|node| f64::from(node[0]));
    let ends = [f64::min, f64::max].map(|end| nodes.clone().fold(0.0, end));
    let axes = [Axis::new("eigenvalue"), Axis::new("density").logarithmic()];
    let density = Figure::new(
        "The density of its eigenvalues".into(),
        axes,
        marks(&|run| blurred(&run.density, ends)),
    );
    let note = "Each estimate is blurred into a bump. The heights of lone bumps are rough.";

    let mut layers = marks(&|run| numbered(run.layers.iter().map(|layer| layer.1)));
    let mut names = all().map(|run| Vec::from_iter(run.layers.iter().map(|layer| layer.0.clone())));
    if let Some(first) = names.next().filter(|first| names.all(|other| other == *first)) {
        layers
            .iter_mut()
            .filter(|mark| mark.kind == Kind::Line)
            .for_each(|mark| mark.remarks.clone_from(&first));
    }
    let axes = [Axis::count("layer, from the input on"), Axis::new("trace")];
    let layers = Figure::new("Its trace in each layer".into(), axes, layers);
    [top, density.map(|figure| figure.with_note(note)), layers].into_iter().flatten().collect()
}

fn numbered(values: impl Iterator<Item = f32>) -> Line {
    (1..).zip(values).map(|(place, value)| [f64::from(place), f64::from(value)]).collect()
}

/// Gaussian bumps at the `nodes`, from a little below one of the `ends` to a little above the other.
fn blurred(nodes: &[[f32; 2]], [low, high]: [f64; 2]) -> Line {
    let margin = (high - low).max(f64::MIN_POSITIVE.sqrt()) / 20.0;
    let step = (high - low + 2.0 * margin) / f64::from(PLACES);
    let point = |place: u32| {
        let at = low - margin + f64::from(place) * step;
        let bump = |&[node, weight]: &[f32; 2]| {
            f64::from(weight) * (-0.5 * ((at - f64::from(node)) / (BLUR * step)).powi(2)).exp()
        };
        [at, nodes.iter().map(bump).sum::<f64>().max(LEAST_SHARE) / (BLUR * step * TAU.sqrt())]
    };
    (0..=PLACES).map(point).collect()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_blurred_density_keeps_its_mass_and_its_mean() {
        let line = blurred(&[[-1.0, 0.25], [7.0, 0.75]], [-1.0, 7.0]);
        let moment = |power: i32| {
            line.iter().map(|[x, y]| x.powi(power) * y).sum::<f64>() * (line[1][0] - line[0][0])
        };
        assert_abs_diff_eq!([0, 1].map(moment)[..], [1.0, 5.0][..], epsilon = 1e-6);
    }
}
