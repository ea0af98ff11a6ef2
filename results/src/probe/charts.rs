//! The probe's findings as charts.

use flatlab_shared::metrics::Calibration;

use super::findings::Findings;
use crate::chart::{Axis, Figure, Kind, Mark};
use crate::colour::{BLUE, GREY, ORANGE};
use crate::digits::significant;

/// The flip rate against the noise and, with labels, a reliability diagram.
pub fn figures(Findings { settings, sweep, calibrations, .. }: &Findings) -> Vec<Figure> {
    let rates = || sweep.iter().map(|it| [it.noise, it.flip_rate]);
    let mut marks =
        vec![Kind::Line.of("flip rate", BLUE, rates()), Kind::Dots.of("", BLUE, rates())];
    marks.extend(
        (settings.noise > 0.0).then(|| Mark::vertical("the probe's noise", GREY, settings.noise)),
    );
    let axes = [
        Axis::new("noise on the logits").logarithmic(),
        Axis::percent("predictions flipped").covering([0.0]),
    ];
    let flips = Figure::new("Predictions that noise flips".into(), axes, marks);
    flips.into_iter().chain(calibrations.as_ref().and_then(reliability)).collect()
}

fn reliability([plain, scaled]: &[Calibration; 2]) -> Option<Figure> {
    let mut marks = vec![Kind::Dashed.of("", GREY, [[0.0; 2], [1.0; 2]])];
    let fitted = format!("at temperature {}", significant(scaled.temperature, 3));
    for (name, colour, it) in [(fitted.as_str(), ORANGE, scaled), ("as given", BLUE, plain)] {
        let bins = || it.reliability.iter().map(|bin| [bin.confidence, bin.accuracy]);
        marks.extend([Kind::Line.of(name, colour, bins()), Kind::Dots.of("", colour, bins())]);
    }
    Figure::new("Reliability".into(), ["confidence", "accuracy"].map(Axis::percent), marks)
}
