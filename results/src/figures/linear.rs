//! A linearised model's forecast, beside gradient descent on the model itself.

use flatlab_shared::dynamics::{Course, Linear};

use crate::chart::{Axis, Figure, Kind};
use crate::colour::{BLUE, ORANGE};
use crate::digits::significant;
use crate::figures::marks::log_if_wide;

/// The predicted and measured losses, and the kernel's spectrum.
pub fn figures(linear: &Linear) -> Vec<Figure> {
    let which = format!("{}, η = {}", linear.model(), significant(linear.lr, 3));
    let line = |kind: Kind, name: &str, colour, course: &Course| {
        let losses = linear.at.iter().zip(&course.losses);
        kind.of(name, colour, losses.map(|(&at, loss)| [at as f64, loss.unwrap_or(f64::NAN)]))
    };
    let marks = vec![
        line(Kind::Line, "gradient descent", BLUE, &linear.measured),
        line(Kind::Dashed, "predicted", ORANGE, &linear.predicted),
    ];
    let axes = [Axis::count("step"), log_if_wide(Axis::new("loss"), &marks, 1)];
    let losses = Figure::new(format!("The loss of {which}"), axes, marks);

    let points =
        (1..).zip(&linear.spectrum[..linear.rank]).map(|(place, &it)| [f64::from(place), it]);
    let marks = vec![Kind::Dots.of("eigenvalue", BLUE, points)];
    let axes =
        [Axis::count("place, from the largest"), log_if_wide(Axis::new("eigenvalue"), &marks, 1)];
    let spectrum =
        Figure::new(format!("The kernel's spectrum for {}", linear.model()), axes, marks);
    losses.into_iter().chain(spectrum).collect()
}
