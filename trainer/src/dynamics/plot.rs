//! Orbits, loss series and linearised models as SVG.

use std::ops::Range;

use anyhow::Result;
use flatlab_results::colour::{Colour, GREY};
use flatlab_shared::dynamics::{Course, Linear, Orbit, Series, Stability, running_averages};
use plotters::prelude::*;

use crate::svg::{Area, COLOURS, PANEL, frame, offset_tick, page, rgb, span};

/// A line has room for about this many points.
const MOST_POINTS: usize = 600;
/// A legend has room for this many names.
const MOST_NAMED: usize = 8;

type Point = (f64, f64);

struct Line {
    /// If empty, it has no place in the legend.
    name: String,
    colour: RGBColor,
    points: Vec<Point>,
    is_dotted: bool,
}

impl Line {
    /// It ends at the first point that is not finite.
    fn new(name: &str, colour: RGBColor, points: impl IntoIterator<Item = Point>) -> Self {
        let points = points.into_iter().take_while(|it| it.0.is_finite() && it.1.is_finite());
        let points: Vec<Point> = points.collect();
        let stride = points.len().div_ceil(MOST_POINTS).max(1);
        let points = points.into_iter().step_by(stride).collect();
        Self { name: name.into(), colour, points, is_dotted: false }
    }

    fn dotted(self) -> Self {
        Self { is_dotted: true, ..self }
    }
}

struct Panel {
    title: &'static str,
    subtitle: String,
    axes: [&'static str; 2],
    lines: Vec<Line>,
}

fn numbered(first: usize, values: impl IntoIterator<Item = f64>) -> impl Iterator<Item = Point> {
    (first..).zip(values).map(|(place, value)| (place as f64, value))
}

impl Panel {
    fn draw(&self, area: &Area<'_>) -> Result<()> {
        let points = self.lines.iter().flat_map(|it| &it.points);
        let (xs, ys) = (span(points.clone().map(|it| it.0)), span(points.map(|it| it.1)));
        let [x_tick, y_tick] = [&xs, &ys].map(|it| offset_tick(it.end - it.start));
        let mut chart = frame(area, self.title, &self.subtitle)?.build_cartesian_2d(xs, ys)?;
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).x_labels(8).x_label_formatter(&x_tick).y_label_formatter(&y_tick);
        mesh.x_desc(self.axes[0]).y_desc(self.axes[1]).draw()?;
        let has_legend =
            (1..=MOST_NAMED).contains(&self.lines.iter().filter(|it| !it.name.is_empty()).count());
        for Line { name, colour, points, is_dotted } in &self.lines {
            let (points, style) = (points.iter().copied(), colour.filled());
            let drawn = if *is_dotted {
                chart.draw_series(points.map(|it| Circle::new(it, 3, style)))?
            } else {
                chart.draw_series(LineSeries::new(points, style))?
            };
            if has_legend && !name.is_empty() {
                drawn
                    .label(name)
                    .legend(move |(x, y)| Rectangle::new([(x, y - 2), (x + 16, y + 2)], style));
            }
        }
        if has_legend {
            let mut legend = chart.configure_series_labels();
            legend
                .position(SeriesLabelPosition::UpperRight)
                .background_style(WHITE.mix(0.85))
                .draw()?;
        }
        Ok(())
    }
}

fn svg(panels: &[Panel]) -> Result<String> {
    page((PANEL.0 * panels.len() as u32, PANEL.1), |page| {
        let areas = page.split_evenly((1, panels.len()));
        panels.iter().zip(&areas).try_for_each(|(panel, area)| panel.draw(area))
    })
}

/// Its cobweb plot, and its first steps.
pub fn orbit(orbit: &Orbit) -> Result<String> {
    // An escape would leave no room for the steps before it.
    let reach = 2.0 + orbit.start.abs();
    let path: Vec<f64> = orbit.path.iter().copied().take_while(|it| it.abs() <= reach).collect();
    let Range { start, end } = span(path.iter().copied());
    let grid = (0..=400).map(|it| start + (end - start) * f64::from(it) / 400.0);
    let graph: Vec<Point> = grid.map(|w| (w, orbit.map.step(w))).collect();
    let inside = graph.split(|it| (it.1 - start.midpoint(end)).abs() > end - start);
    let mut lines = vec![Line::new("", rgb(GREY), [(start, start), (end, end)])];
    lines.extend(
        inside.filter(|it| !it.is_empty()).map(|it| Line::new("", COLOURS[1], it.to_vec())),
    );
    let web = path.windows(2).flat_map(|it| [(it[0], it[0]), (it[0], it[1])]);
    lines.push(Line::new("", COLOURS[0], web));
    svg(&[
        Panel {
            title: "The map, and the orbit's cobweb",
            subtitle: format!(
                "s = {}, learning rate {:?}: {}",
                orbit.map.s,
                orbit.map.lr,
                orbit.verdict()
            ),
            axes: ["w", "w after one step"],
            lines,
        },
        Panel {
            title: "The first steps",
            subtitle: format!("from {:?}", orbit.start),
            axes: ["step", "w"],
            lines: vec![
                Line::new("w", COLOURS[0], numbered(0, path.clone())).dotted(),
                Line::new("its time average", COLOURS[1], numbered(0, running_averages(path))),
            ],
        },
    ])
}

/// The running time averages, the autocorrelations, and β against the mixing time.
pub fn stability(series: &[Series], found: &[Stability]) -> Result<String> {
    let [mut averages, mut correlations, mut betas] = [(); 3].map(|()| Vec::new());
    let arms: Vec<[&str; 2]> =
        series.iter().map(|it| [&it.name, it.method.as_deref().unwrap_or_default()]).collect();
    let colours = Colour::of_arms(&arms).into_iter().map(rgb);
    for ((series, it), colour) in series.iter().zip(found).zip(colours) {
        let each = series.running_averages().into_iter();
        averages.extend(each.map(|it| Line::new("", colour, numbered(series.run_up + 1, it))));
        correlations.push(Line::new(&series.name, colour, numbered(0, it.autocorrelation.clone())));
        if let (Some(time), Some(beta)) = (it.mixing_time, it.beta) {
            betas.push(Line::new("", colour, [(time, beta)]).dotted());
            betas.extend(
                it.beta_interval.map(|ends| Line::new("", colour, ends.map(|it| (time, it)))),
            );
        }
    }
    let panel = |title, subtitle: &str, axes, lines| Panel {
        title,
        subtitle: subtitle.into(),
        axes,
        lines,
    };
    let mut panels = vec![
        panel(
            "Running time averages",
            "a line for each run",
            ["epoch", "mean loss since the run-up"],
            averages,
        ),
        panel(
            "Autocorrelation",
            "the mean over runs",
            ["lag (epochs)", "autocorrelation"],
            correlations,
        ),
    ];
    if series.len() > 1 {
        panels.push(panel(
            "Stability against mixing",
            "with 95% intervals",
            ["1/(1 − mixing rate), in epochs", "β"],
            betas,
        ));
    }
    svg(&panels)
}

/// The predicted and measured losses, and the kernel's spectrum.
pub fn linear(it: &Linear) -> Result<String> {
    let losses = |name: &str, colour: RGBColor, course: &Course| {
        let logs = course.losses.iter().map(|loss| loss.map_or(f64::NAN, f64::log10));
        Line::new(name, colour, it.at.iter().map(|&step| step as f64).zip(logs))
    };
    let spectrum = numbered(0, it.spectrum[..it.rank].iter().map(|it| it.log10()));
    let edge = [0, it.rank - 1].map(|place| (place as f64, (2.0 / it.lr).log10()));
    svg(&[
        Panel {
            title: "Gradient descent, and its prediction",
            subtitle: format!("{}, on {} examples", it.model(), it.examples),
            axes: ["step", "log10 of the loss"],
            lines: vec![
                losses("gradient descent", COLOURS[0], &it.measured).dotted(),
                losses("the linearisation", COLOURS[1], &it.predicted),
            ],
        },
        Panel {
            title: "The kernel's spectrum",
            subtitle: "an eigenvalue above the line diverges".into(),
            axes: ["place, from the largest", "log10 of the eigenvalue"],
            lines: vec![
                Line::new("", COLOURS[0], spectrum).dotted(),
                Line::new("2 / learning rate", COLOURS[1], edge),
            ],
        },
    ])
}
