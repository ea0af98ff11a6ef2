//! The SVG files that `--plot` writes: the charts of a result page, side by side.

use base64::prelude::{BASE64_STANDARD, Engine};
use flatlab_results::chart::{Figure, Grid, Kind, Mark, Pixels, standalone};
use flatlab_results::colour::ORANGE;
use flatlab_results::figures::stability::{SeriesSet, averages, mixing};
use flatlab_results::figures::{bifurcation, linear, orbit};
use flatlab_shared::dynamics::{Diagram, Linear, Orbit, Series, Stability, running_averages};
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};

/// The cobweb plot, and the first steps with their time average.
pub fn orbit(orbit: &Orbit) -> String {
    let (mut figures, [low, high]) = (orbit::figures(orbit), orbit::weight_range(orbit));
    if let Some(steps) = figures.get_mut(1) {
        let path = orbit.path.iter().take(orbit::STEPS + 1).copied();
        let averages = running_averages(path.take_while(|w| (low..=high).contains(w)));
        let points = (0..).zip(averages).map(|(step, average)| [f64::from(step), average]);
        steps.plot.marks.push(Kind::Line.of("its time average", ORANGE, points));
    }
    side_by_side(figures)
}

/// The diagram, with a pixel for each cell, above its Lyapunov exponents.
pub fn bifurcation(diagram: &Diagram) -> String {
    let mut figures = bifurcation::figures(diagram, [usize::MAX; 2]);
    figures[0].height = 640;
    standalone(&figures, Grid { columns: 1, width: 1100.0 }, png_address)
}

/// The running averages, the autocorrelations and, for several series, β against the mixing time.
pub fn stability(series: &[Series], found: &[Stability]) -> String {
    let sets = SeriesSet::all(series, found);
    let mut figures = [averages::figures(&sets), mixing::autocorrelations(&sets)].concat();
    figures.extend(mixing::against_beta(&sets).filter(|_| sets.len() > 1));
    side_by_side(figures)
}

/// The predicted and measured losses, and the kernel's spectrum against the limit of stability.
pub fn linear(linear: &Linear) -> String {
    let mut figures = linear::figures(linear);
    if let Some(spectrum) = figures.get_mut(1) {
        spectrum.plot.marks.push(Mark::horizontal("2 / learning rate", ORANGE, 2.0 / linear.lr));
        spectrum.note = "An eigenvalue above the line diverges.".into();
    }
    side_by_side(figures)
}

/// In rows of up to three.
pub fn side_by_side(mut figures: Vec<Figure>) -> String {
    figures.iter_mut().for_each(|figure| figure.height = 380);
    let columns = if figures.len() == 4 { 2 } else { 3 };
    standalone(&figures, Grid { columns, width: 520.0 }, png_address)
}

fn png_address(Pixels { size, rgba }: &Pixels) -> Option<String> {
    let (mut png, [width, height]) = (Vec::new(), size.map(|it| it as u32));
    PngEncoder::new(&mut png).write_image(rgba, width, height, ExtendedColorType::Rgba8).ok()?;
    Some(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png)))
}
