//! Pictures of the toy map: its cobweb plot and its bifurcation diagram.

use flatlab_results::colour::{BLUE, GREY, PURPLE};
use flatlab_results::digits::{figure, significant};
use flatlab_shared::dynamics::{Column, Map, Orbit, Window};

use crate::chart::{Axis, Kind, Mark, Plot};
use crate::raster::Pixels;
use crate::table::Rows;

/// The points along a curve.
const SAMPLES: u32 = 200;
/// With more pixels than these, a screen would thin a diagram's lines away.
const MOST_PIXELS: [usize; 2] = [520, 300];
/// The most rows in a diagram's table.
const MOST_ROWS: usize = 50;

/// Evenly spread from one end to the other.
pub fn samples([low, high]: [f64; 2]) -> impl Iterator<Item = f64> {
    (0..=SAMPLES).map(move |it| low + (high - low) * f64::from(it) / f64::from(SAMPLES))
}

/// The weights that hold an orbit until it escapes, in whole twentieths so that they seldom change.
pub fn reach(orbit: &Orbit) -> [f64; 2] {
    let near = orbit.path.iter().filter(|it| !orbit.diverged || (0.0..=1.0).contains(*it));
    let points = near.chain(&orbit.attractor).chain([&orbit.start]).map(|it| it.clamp(-1e12, 1e12));
    let [low, high] = [f64::min, f64::max].map(|end| points.clone().reduce(end).unwrap_or(0.0));
    [(20.0 * low - 0.3).floor() / 20.0, (20.0 * high + 0.3).ceil() / 20.0]
}

/// A line whose heights are cut off at the ends of `reach`.
pub fn cropped(line: impl IntoIterator<Item = [f64; 2]>, [low, high]: [f64; 2]) -> Vec<[f64; 2]> {
    let line = Vec::from_iter(line);
    let crop = |(place, &[x, y]): (usize, &[f64; 2])| {
        let around = &line[place.saturating_sub(1)..line.len().min(place + 2)];
        let shows = around.iter().any(|it| (low..=high).contains(&it[1]));
        [x, if shows { y.clamp(low, high) } else { f64::NAN }]
    };
    line.iter().enumerate().map(crop).collect()
}

/// The line that follows `path` in a [`cobweb`], until it leaves `reach`.
pub fn web(path: &[f64], [low, high]: [f64; 2]) -> Vec<[f64; 2]> {
    let mut corners = Vec::new();
    for (place, &w) in path.iter().enumerate().take_while(|it| (low..=high).contains(it.1)) {
        corners.push([w, w]);
        corners.extend(path.get(place + 1).map(|next| [w, next.clamp(low, high)]));
    }
    corners
}

/// Where one step takes each weight, under some `webs`.
pub fn cobweb(map: Map, reach: [f64; 2], webs: impl IntoIterator<Item = Mark>) -> Plot {
    let curve = cropped(samples(reach).map(|w| [w, map.step(w)]), reach);
    let guides =
        [Kind::Dashed.of("", GREY, reach.map(|w| [w, w])), Kind::Line.of("", PURPLE, curve)];
    Plot {
        x: Axis::new("Weight now").spanning(reach),
        y: Axis::new("Weight after one step").spanning(reach),
        marks: guides.into_iter().chain(webs).collect(),
    }
}

/// The table behind a [`cobweb`].
pub fn steps_table(path: &[f64]) -> Rows {
    let row = |(step, pair): (usize, &[f64])| {
        [step.to_string(), significant(pair[0], 7), significant(pair[1], 7)]
    };
    Rows::new(["Step", "Weight now", "Weight after one step"], path.windows(2).enumerate().map(row))
}

/// The axes that a [`diagram`] fills.
pub fn diagram_axes(window: &Window) -> [Axis; 2] {
    [Axis::new("Learning rate").spanning(window.lr), Axis::new("Weight").spanning(window.w)]
}

/// The picture of the first `columns` of `window`. Where cells share a pixel, the darkest shows.
pub fn diagram(window: &Window, columns: &[Column]) -> Pixels {
    let [width, height] = [window.rates.min(MOST_PIXELS[0]), window.rows.min(MOST_PIXELS[1])];
    let mut shades = vec![0.0f32; width * height];
    for (index, column) in columns.iter().enumerate().take(window.rates) {
        for (row, shade) in column.shades(window) {
            let up = row * height / window.rows;
            let pixel = &mut shades[(height - 1 - up) * width + index * width / window.rates];
            *pixel = pixel.max(shade as f32);
        }
    }
    Pixels::oblong([width, height], |column, row| (BLUE, shades[row * width + column]))
}

/// The table behind a [`diagram`], for some of its columns.
pub fn diagram_table(window: &Window, columns: &[Column]) -> Rows {
    let row = |it: &Column| {
        let weights = match &it.points[..] {
            [] => "none".into(),
            [first, .., last] if it.points.len() > 8 => {
                format!("{} from {} to {}", it.points.len(), figure(*first), figure(*last))
            }
            few => few.iter().map(|&it| figure(it)).collect::<Vec<_>>().join(", "),
        };
        [significant(it.lr, 6), weights, format!("{} of {}", it.diverged, window.starts)]
    };
    let columns = columns.iter().step_by(window.rates.div_ceil(MOST_ROWS));
    Rows::new(["Learning rate", "Weights that are visited", "Starts that escape"], columns.map(row))
}
