//! An orbit of the toy map: its cobweb plot, and its first steps.

use flatlab_shared::dynamics::{Map, Orbit};

use crate::chart::{Axis, Figure, Kind, Mark, Plot, Rows};
use crate::colour::{BLUE, GREY, ORANGE, PURPLE};
use crate::digits::significant;

/// The steps that are drawn.
pub const STEPS: usize = 80;
/// The points along a curve.
const SAMPLES: u32 = 200;

/// The cobweb plot, and the weight at each step.
pub fn figures(orbit: &Orbit) -> Vec<Figure> {
    let which = format!("s = {}, η = {}, from {}", orbit.map.s, orbit.map.lr, orbit.start);
    let (range, path) = (weight_range(orbit), &orbit.path[..orbit.path.len().min(STEPS + 1)]);
    let marks = [
        Kind::Faint.of("", BLUE, cobweb_line(path, range)),
        Kind::Dots.of("", ORANGE, orbit.attractor.iter().map(|&w| [w, w])),
    ];
    let cobweb = Figure::of(format!("Cobweb: {which}"), cobweb(orbit.map, range, marks));
    let cobweb = Figure { rows: Some(steps_table(path)), ..cobweb };
    let cobweb = cobweb.with_note(format!("It ends in {}.", orbit.verdict()));

    let points = || (0..).zip(path).map(|(step, &w)| [f64::from(step), w]);
    let marks = vec![
        Kind::Faint.of("", BLUE, cropped(points(), range)),
        Kind::Dots.of("weight", BLUE, points().filter(|it| (range[0]..=range[1]).contains(&it[1]))),
    ];
    let axes = [Axis::count("step"), Axis::new("weight").spanning(range)];
    [cobweb].into_iter().chain(Figure::new(format!("Each step: {which}"), axes, marks)).collect()
}

/// Evenly spread from one end to the other.
pub fn samples([low, high]: [f64; 2]) -> impl Iterator<Item = f64> {
    (0..=SAMPLES).map(move |it| low + (high - low) * f64::from(it) / f64::from(SAMPLES))
}

/// The weights that hold an orbit until it escapes, in whole twentieths so that they seldom change.
pub fn weight_range(orbit: &Orbit) -> [f64; 2] {
    let near = orbit.path.iter().filter(|it| !orbit.diverged || (0.0..=1.0).contains(*it));
    let points = near.chain(&orbit.attractor).chain([&orbit.start]).map(|it| it.clamp(-1e12, 1e12));
    let [low, high] = [f64::min, f64::max].map(|end| points.clone().reduce(end).unwrap_or(0.0));
    [(20.0 * low - 0.3).floor() / 20.0, (20.0 * high + 0.3).ceil() / 20.0]
}

/// A line whose heights are cut off at the ends of `range`.
fn cropped(line: impl IntoIterator<Item = [f64; 2]>, [low, high]: [f64; 2]) -> Vec<[f64; 2]> {
    let line = Vec::from_iter(line);
    let crop = |(place, &[x, y]): (usize, &[f64; 2])| {
        let around = &line[place.saturating_sub(1)..line.len().min(place + 2)];
        let shows = around.iter().any(|it| (low..=high).contains(&it[1]));
        [x, if shows { y.clamp(low, high) } else { f64::NAN }]
    };
    line.iter().enumerate().map(crop).collect()
}

/// The line that follows `path` in a [`cobweb`], until it leaves `range`.
pub fn cobweb_line(path: &[f64], [low, high]: [f64; 2]) -> Vec<[f64; 2]> {
    let mut corners = Vec::new();
    for (place, &w) in path.iter().enumerate().take_while(|it| (low..=high).contains(it.1)) {
        corners.push([w, w]);
        corners.extend(path.get(place + 1).map(|next| [w, next.clamp(low, high)]));
    }
    corners
}

/// Where one step takes each weight, under some `orbits`.
pub fn cobweb(map: Map, range: [f64; 2], orbits: impl IntoIterator<Item = Mark>) -> Plot {
    let curve = cropped(samples(range).map(|w| [w, map.step(w)]), range);
    let guides =
        [Kind::Dashed.of("", GREY, range.map(|w| [w, w])), Kind::Line.of("", PURPLE, curve)];
    Plot {
        x: Axis::new("Weight now").spanning(range),
        y: Axis::new("Weight after one step").spanning(range),
        marks: guides.into_iter().chain(orbits).collect(),
    }
}

/// The table behind a [`cobweb`].
pub fn steps_table(path: &[f64]) -> Rows {
    let row = |(step, pair): (usize, &[f64])| {
        [step.to_string(), significant(pair[0], 7), significant(pair[1], 7)]
    };
    Rows::new(["Step", "Weight now", "Weight after one step"], path.windows(2).enumerate().map(row))
}
