//! The toy map: single orbits, and bifurcation diagrams.

use flatlab_results::colour::{BLUE, GREY, ORANGE, RED};
use flatlab_shared::dynamics::{Diagram, Orbit};
use flatlab_web::chart::{Axis, Kind, Mark, Plot};
use flatlab_web::toy;

use super::{Figure, Section, USUAL_HEIGHT};

/// The steps that are drawn.
const STEPS: usize = 80;

pub const ORBITS: Section = Section {
    id: "orbits",
    title: "Orbits of the toy map",
    lead: "Gradient descent on one weight. In a cobweb, a step goes up or down to the curve, and then \
           across to the diagonal. The dots are where the orbit ends up.",
    needs: "",
    figures: |state| state.report().dynamics.orbits.iter().flat_map(orbit).collect(),
    controls: None,
};

pub const DIAGRAMS: Section = Section {
    id: "bifurcations",
    title: "From rest to chaos",
    lead: "Above each learning rate are the weights that gradient descent keeps visiting, from many \
           starts. One line is a fixed point, a fork a cycle, and a smear chaos, where the Lyapunov \
           exponent is above 0. Orbits that escape are left out.",
    needs: "",
    figures: |state| state.report().dynamics.diagrams.iter().flat_map(diagram).collect(),
    controls: None,
};

fn orbit(it: &Orbit) -> Vec<Figure> {
    let which = format!("s = {}, η = {}, from {}", it.map.s, it.map.lr, it.start);
    let (reach, path) = (toy::reach(it), &it.path[..it.path.len().min(STEPS + 1)]);
    let webs = [
        Kind::Thread.of("", BLUE, toy::web(path, reach)),
        Kind::Dots.of("", ORANGE, it.attractor.iter().map(|&w| [w, w])),
    ];
    let cobweb = Figure {
        title: format!("Cobweb: {which}"),
        plot: toy::cobweb(it.map, reach, webs),
        height: USUAL_HEIGHT,
        rows: Some(toy::steps_table(path)),
        backdrop: None,
    };
    let points = || (0..).zip(path).map(|(step, &w)| [f64::from(step), w]);
    let marks = vec![
        Kind::Thread.of("", BLUE, toy::cropped(points(), reach)),
        Kind::Dots.of("weight", BLUE, points().filter(|it| (reach[0]..=reach[1]).contains(&it[1]))),
    ];
    let axes = [Axis::count("step"), Axis::new("weight").spanning(reach)];
    [cobweb].into_iter().chain(Figure::new(format!("Each step: {which}"), axes, marks)).collect()
}

fn diagram(Diagram { window, columns }: &Diagram) -> Vec<Figure> {
    let [x, y] = toy::diagram_axes(window);
    let picture = Figure {
        title: format!("Bifurcation diagram, s = {}", window.s),
        plot: Plot { x: x.clone(), y, marks: Vec::new() },
        height: 320,
        rows: Some(toy::diagram_table(window, columns)),
        backdrop: Some(toy::diagram(window, columns)),
    };
    let end = |name: &str, colour, end: usize| {
        let points = columns.iter().filter_map(|it| Some([it.lr, it.lyapunov?[end]]));
        Kind::Dots.of(name, colour, points)
    };
    let marks = vec![Mark::level("", GREY, 0.0), end("least", BLUE, 0), end("greatest", RED, 1)];
    let title = format!("Lyapunov exponents among the starts, s = {}", window.s);
    let exponents = Figure::new(title, [x, Axis::new("Lyapunov exponent")], marks);
    [picture].into_iter().chain(exponents.map(|it| Figure { height: 302, ..it })).collect()
}
