//! A linearised model's forecast, beside gradient descent on the model itself.

use flatlab_results::colour::{BLUE, ORANGE};
use flatlab_results::digits::significant;
use flatlab_shared::dynamics::{Course, Linear};
use flatlab_web::chart::{Axis, Kind};

use super::marks::scaled;
use super::{Figure, Section};

pub const SECTION: Section = Section {
    id: "linear",
    title: "The linear regime",
    lead: "The prediction comes from the model's kernel at its initial weights alone. The largest \
           eigenvalue limits the step, and the least sets the pace. Where the lines part, the model has \
           stopped behaving as a linear one, or rounding has taken over.",
    needs: "",
    figures: |state| state.report().dynamics.linear.iter().flat_map(figures).collect(),
    controls: None,
};

fn figures(it: &Linear) -> Vec<Figure> {
    let which = format!("{}, η = {}", it.model(), significant(it.lr, 3));
    let line = |kind: Kind, name: &str, colour, course: &Course| {
        let losses = it.at.iter().zip(&course.losses);
        kind.of(name, colour, losses.map(|(&at, loss)| [at as f64, loss.unwrap_or(f64::NAN)]))
    };
    let marks = vec![
        line(Kind::Line, "gradient descent", BLUE, &it.measured),
        line(Kind::Dashed, "predicted", ORANGE, &it.predicted),
    ];
    let axes = [Axis::count("step"), scaled(Axis::new("loss"), &marks, 1)];
    let losses = Figure::new(format!("The loss of {which}"), axes, marks);

    let points = (1..).zip(&it.spectrum[..it.rank]).map(|(place, &it)| [f64::from(place), it]);
    let marks = vec![Kind::Dots.of("eigenvalue", BLUE, points)];
    let axes = [Axis::count("place, from the largest"), scaled(Axis::new("eigenvalue"), &marks, 1)];
    let spectrum = Figure::new(format!("The kernel's spectrum for {}", it.model()), axes, marks);
    losses.into_iter().chain(spectrum).collect()
}
