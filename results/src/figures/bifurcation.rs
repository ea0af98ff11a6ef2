//! The toy map's bifurcation diagram, and its Lyapunov exponents.

use flatlab_shared::dynamics::{Column, Diagram, Window};

use crate::chart::{Axis, Figure, Kind, Mark, Pixels, Plot, Rows};
use crate::colour::{BLUE, GREY, RED};
use crate::digits::{figure, significant};

/// With more pixels than these, a page would thin a diagram's lines away.
pub const PAGE_PIXELS: [usize; 2] = [520, 300];
/// The most rows in a diagram's table.
const MOST_ROWS: usize = 50;

/// The diagram, in no more than `most_pixels` across and up, and the exponents.
pub fn figures(Diagram { window, columns }: &Diagram, most_pixels: [usize; 2]) -> Vec<Figure> {
    let [x, y] = axes(window);
    let diagram = Figure {
        title: format!("Bifurcation diagram, s = {}", window.s),
        note: format!(
            "{} starts at each rate. Darker is more often visited. Orbits that escape are left out.",
            window.starts
        ),
        plot: Plot { x: x.clone(), y, marks: Vec::new() },
        height: 320,
        rows: Some(rows(window, columns)),
        backdrop: Some(pixels(window, columns, most_pixels)),
    };
    let end = |name: &str, colour, end: usize| {
        let points = columns.iter().filter_map(|it| Some([it.lr, it.lyapunov?[end]]));
        Kind::Dots.of(name, colour, points)
    };
    let marks =
        vec![Mark::horizontal("", GREY, 0.0), end("least", BLUE, 0), end("greatest", RED, 1)];
    let title = format!("Lyapunov exponents among the starts, s = {}", window.s);
    let exponents = Figure::new(title, [x, Axis::new("Lyapunov exponent")], marks);
    let exponents = exponents.map(|it| Figure { height: 302, ..it.with_note("Above 0 is chaos.") });
    [diagram].into_iter().chain(exponents).collect()
}

/// The axes that a diagram fills.
pub fn axes(window: &Window) -> [Axis; 2] {
    [Axis::new("Learning rate").spanning(window.lr), Axis::new("Weight").spanning(window.w)]
}

/// The picture of the first `columns` of `window`. Where cells share a pixel, the darkest shows.
pub fn pixels(window: &Window, columns: &[Column], most: [usize; 2]) -> Pixels {
    let [width, height] = [window.rates.min(most[0]), window.rows.min(most[1])];
    let mut shades = vec![0.0f32; width * height];
    for (index, column) in columns.iter().enumerate().take(window.rates) {
        for (row, shade) in column.shades(window) {
            let up = row * height / window.rows;
            let pixel = &mut shades[(height - 1 - up) * width + index * width / window.rates];
            *pixel = pixel.max(shade as f32);
        }
    }
    Pixels::new([width, height], |column, row| (BLUE, shades[row * width + column]))
}

/// The table behind a diagram, for some of its columns.
pub fn rows(window: &Window, columns: &[Column]) -> Rows {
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
