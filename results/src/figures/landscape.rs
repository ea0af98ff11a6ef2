//! The loss around a model's weights: along a line, over a plane, within each radius, and on the way to another model.
//!
//! A value that overflowed is NaN. `taken_on` says which images and settings the values are of.

use flatlab_shared::measure::{Outcome, Slice};

use crate::chart::{Axis, Figure, Kind, Mark};
use crate::colour::{BLUE, Colour, GREY};
use crate::digits::{figure, significant};
use crate::figures::marks::{Line, log_if_wide};
use crate::figures::spectrum::{self, Hessian};

const LEVELS: usize = 6;
/// The lowest losses' colour, and the highest's.
const SHADES: [Colour; 2] = [Colour([0xfd, 0xe7, 0x8a]), Colour([0x3b, 0x3f, 0x9b])];

/// A measure's name, and its value at each radius.
pub type Curve<'a> = (&'a str, Vec<(f64, Option<f64>)>);

/// The loss over a plane.
pub struct Surface {
    /// Whose it is, and what it was taken on.
    pub title: String,
    /// The distances along each direction. There are two or more.
    pub offsets: Vec<f64>,
    /// The loss at each pair of them. The first direction runs fastest.
    pub losses: Vec<f64>,
}

fn or_gap(value: &Option<f64>) -> f64 {
    value.unwrap_or(f64::NAN)
}

fn line(name: &str, points: Line) -> Vec<Mark> {
    let overflows = points.iter().copied().filter(|point| point[1].is_nan());
    let overflows = Kind::Vertical.of("overflowed", GREY, overflows);
    vec![Kind::Dots.of("", BLUE, points.clone()), Kind::Line.of(name, BLUE, points), overflows]
}

/// The charts of one model's spectrum, path or worst case. Its own loss over the `examples` is `base`.
pub fn of_outcome(measure: &str, outcome: &Outcome, base: f64, examples: &str) -> Vec<Figure> {
    match outcome {
        Outcome::Spectrum(found) => {
            let found = Hessian::of(found, String::new());
            spectrum::figures(&[("the model", BLUE, vec![&found])], examples)
        }
        Outcome::Path(found) => {
            let points = path_line(found.losses.iter().map(or_gap));
            let ends = points.first().into_iter().chain(points.last()).copied();
            let chord = Kind::Dashed.of("line between the ends", GREY, ends);
            Vec::from_iter(path(examples, [vec![chord], line("loss", points)].concat()))
        }
        Outcome::Sharpness(found) if measure == WORST_CASE => {
            let rises = found.losses.iter().map(|loss| or_gap(loss) - base);
            Vec::from_iter(ascent(examples, line("rise", ascent_line(rises))))
        }
        _ => Vec::new(),
    }
}

/// The measure whose [`ascent`] is drawn.
pub const WORST_CASE: &str = "worst-case";

/// From no rise before the first step, through the `rises` after each.
pub fn ascent_line(rises: impl Iterator<Item = f64>) -> Line {
    (0..).zip([0.0].into_iter().chain(rises)).map(|(step, rise)| [f64::from(step), rise]).collect()
}

/// Of `marks` whose points are [`ascent_line`]s.
pub fn ascent(taken_on: &str, marks: Vec<Mark>) -> Option<Figure> {
    let axes = [Axis::count("steps of ascent"), Axis::new("rise of the loss, in nats")];
    let figure = Figure::new(format!("Towards the worst case ({taken_on})"), axes, marks)?;
    Some(
        figure.with_note(
            "The first step is SAM's. A line that levels off has found a local worst case.",
        ),
    )
}

/// The `losses` at even steps from 0 to 1.
pub fn path_line(losses: impl ExactSizeIterator<Item = f64>) -> Line {
    let last = losses.len().saturating_sub(1).max(1) as f64;
    (0..).zip(losses).map(|(step, loss)| [f64::from(step) / last, loss]).collect()
}

/// Of `marks` whose points are [`path_line`]s.
pub fn path(taken_on: &str, marks: Vec<Mark>) -> Option<Figure> {
    let axes = [Axis::new("share of the way to the other model"), Axis::new("loss, in nats")];
    Figure::new(format!("Between two models ({taken_on})"), axes, marks).map(with_note_on_gaps)
}

/// One model's `slices`, and for each measure in `curves` its value at each radius. `examples` says
/// what the losses cover.
pub fn of_one_model(slices: &[&Slice], curves: &[Curve<'_>], examples: &str) -> Vec<Figure> {
    let mut figures = Vec::new();
    for scan in slices {
        let (offsets, losses) = (scan.offsets.clone(), scan.losses.iter().map(or_gap));
        if scan.losses.len() > scan.offsets.len() {
            let surface = Surface { title: examples.into(), offsets, losses: losses.collect() };
            figures.extend(surfaces(&[surface]));
        } else {
            let points = offsets.into_iter().zip(losses).map(Into::into).collect();
            figures.extend(slice(examples, line("loss", points)));
        }
    }
    for (measure, values) in curves {
        let points = values.iter().map(|(radius, value)| [*radius, or_gap(value)]).collect();
        figures.extend(sharpness_by_radius(measure, examples, line(measure, points)));
    }
    figures
}

/// Of `marks` whose points are each an offset and a loss.
pub fn slice(taken_on: &str, marks: Vec<Mark>) -> Option<Figure> {
    let axes =
        [Axis::new("offset, in filter norms"), log_if_wide(Axis::new("loss, in nats"), &marks, 1)];
    Figure::new(format!("Along a line ({taken_on})"), axes, marks).map(with_note_on_gaps)
}

/// Of `marks` whose points are each a radius and the sharpness of that `measure` within it.
pub fn sharpness_by_radius(measure: &str, taken_on: &str, marks: Vec<Mark>) -> Option<Figure> {
    let axes = [
        log_if_wide(Axis::new("radius"), &marks, 0),
        log_if_wide(Axis::new("sharpness"), &marks, 1),
    ];
    let title = format!("{measure} sharpness by radius ({taken_on})");
    Figure::new(title, axes, marks).map(with_note_on_gaps)
}

fn with_note_on_gaps(figure: Figure) -> Figure {
    let has_gap = figure.plot.marks.iter().flat_map(|it| &it.points).any(|it| !it[1].is_finite());
    figure.with_note(if has_gap { "A gap is a loss that overflowed." } else { "" })
}

/// A heat map of each, all on one logarithmic scale of colour so that they can be compared.
pub fn surfaces(surfaces: &[Surface]) -> Vec<Figure> {
    let losses = surfaces.iter().flat_map(|it| &it.losses).copied().filter(|&it| it > 0.0);
    let [least, most] = [f64::min, f64::max].map(|end| losses.clone().reduce(end).unwrap_or(1.0));
    let edges =
        std::array::from_fn(|it| least * (most / least).powf((it + 1) as f64 / LEVELS as f64));
    surfaces.iter().filter_map(|surface| heat_map(surface, edges)).collect()
}

/// `edges` are the highest loss of each level.
fn heat_map(Surface { title, offsets, losses }: &Surface, edges: [f64; LEVELS]) -> Option<Figure> {
    let tiles = Kind::Tiles(offsets[1] - offsets[0]);
    let level = |(place, edge): (usize, f64)| {
        let colour = SHADES[0].towards(SHADES[1], place as f32 / (LEVELS - 1) as f32);
        tiles.of(format!("loss ≤ {}", significant(edge, 3)), colour, [])
    };
    let mut marks: Vec<_> = edges.into_iter().enumerate().map(level).collect();
    marks.push(tiles.of("overflowed", GREY, []));
    for (index, loss) in losses.iter().map(|&it| it.is_finite().then_some(it)).enumerate() {
        let level = loss.map(|loss| edges[..LEVELS - 1].partition_point(|&edge| edge < loss));
        let mark = &mut marks[level.unwrap_or(LEVELS)];
        mark.points.push([offsets[index % offsets.len()], offsets[index / offsets.len()]]);
        mark.remarks.push(loss.map(figure).unwrap_or_default());
    }
    let axes = ["first direction", "second direction"].map(Axis::new);
    let figure = Figure::new(format!("Over a plane: {title}"), axes, marks)?;
    Some(figure.with_note("Offsets are in filter norms, and losses in nats."))
}
