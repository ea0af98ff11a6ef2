//! The main chart of a comparison: each method's difference from its baseline, with its interval.

use std::collections::{BTreeMap, BTreeSet};

use flatlab_shared::statistics::Sample;

use super::marks::within_row;
use super::sweep_grid::{Cell, SweepGrid};
use crate::chart::{Axis, Figure, Grid, Kind, Mark, Rows, standalone};
use crate::colour::{Colour, GREY};
use crate::comparison::{Comparison, Difference};
use crate::render::answer::test_in_words;
use crate::render::block::or_none;
use crate::render::words::p_value;
use crate::render::{Column, Part, parts};
use crate::runs::label;

/// A chart has no room for more arms.
const MOST_ROWS: usize = 60;
/// With more arms, their rows stand too close for a figure above each.
const MOST_LABELLED: usize = 8;

/// A colour for each arm's name.
pub type Colours<'a> = BTreeMap<&'a str, Colour>;

/// Each arm keeps its colour in every group, whatever the baseline.
pub fn colours(comparison: &Comparison) -> Colours<'_> {
    let mut seen = BTreeSet::new();
    let firsts = comparison.runs.iter().filter(|run| seen.insert(&run.method));
    let arms = firsts.map(|run| [&run.method, run.settings.get("method").unwrap_or(&run.family)]);
    let arms: Vec<[&str; 2]> = arms.map(|names| names.map(String::as_str)).collect();
    arms.iter().map(|it| it[0]).zip(Colour::of_arms(&arms)).collect()
}

/// The main chart of each group, as one SVG file that stands alone. `None` if no run has finished.
pub fn svg(comparison: &Comparison) -> Option<String> {
    let (colours, mut all) = (colours(comparison), Vec::new());
    for (group, part) in parts(comparison) {
        let Some(&column) = part.headline() else { continue };
        let context = [label(group), part.size_in_words()];
        let context = Vec::from_iter(context.into_iter().filter(|it| !it.is_empty())).join("; ");
        all.extend(figures(&part, column, &colours).into_iter().map(|it| it.in_context(&context)));
    }
    (!all.is_empty()).then(|| standalone(&all, Grid::PAPER, |_| None))
}

/// The [`differences`] or, where there are none, the runs' own figures.
pub(crate) fn figures(part: &Part<'_>, column: Column<'_>, colours: &Colours<'_>) -> Vec<Figure> {
    let differences = differences(part, column, colours);
    if !differences.is_empty() {
        return differences;
    }
    let (grids, is_rest) = mean_grids(part, column);
    let runs = is_rest.then(|| each_run(part, column, colours));
    grids.into_iter().chain(runs.flatten()).collect()
}

/// A grid for each sweep over two settings, and a row for each of the other arms.
pub fn differences(part: &Part<'_>, column: Column<'_>, colours: &Colours<'_>) -> Vec<Figure> {
    let all = part.differences_in(column.name);
    let ends = all.iter().flat_map(|it| it.interval.into_iter().flatten().chain(it.difference));
    let reach = ends.map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);
    let (grids, rest) = SweepGrid::all(all.iter().map(|&it| (part.title(&it.method), it)));
    let grid = |grid: SweepGrid<&Difference>| {
        let own = Vec::from_iter(grid.items().copied());
        let cell = |it: &&Difference| {
            let size = it.difference.unwrap_or_default();
            let star = if it.is_significant() { "*" } else { "" };
            let margin = it.interval.map(|[low, high]| column.rough((high - low) / 2.0));
            let margin = margin.map_or("untested".into(), |it| format!("± {it}"));
            let text = format!("{}{star}\n{margin}", column.signed(size).replace('-', "−"));
            Cell { text, strength: size / reach, is_framed: it.is_significant() }
        };
        let (metric, against) = (column.heading(), part.against(&own));
        let title = format!("{metric}: {} less {against}{}", grid.name, unit(part, column));
        let key =
            "Each cell is a difference ± its 95% interval; * and a frame mark a significant one.";
        let figure = grid.figure(title, ["Higher", "Lower"], cell);
        Figure { rows: Some(table(part, column, &own)), ..figure.with_note(note(key, &own)) }
    };
    grids.into_iter().map(grid).chain(in_rows(part, column, &rest, colours)).collect()
}

/// Such as `, in percentage points`, for a difference.
fn unit(part: &Part<'_>, column: Column<'_>) -> String {
    let unit = if column.in_percent { Some("percentage points") } else { part.unit(column) };
    unit.map(|it| format!(", in {it}")).unwrap_or_default()
}

fn note(key: &str, differences: &[&Difference]) -> String {
    test_in_words(differences.iter().copied()).map_or("Nothing is tested.".into(), |test| {
        format!("{key} Test: {test}, with Holm's correction for the number of methods.")
    })
}

fn table(part: &Part<'_>, column: Column<'_>, differences: &[&Difference]) -> Rows {
    let row = |it: &&Difference| {
        [
            part.title(&it.method).full(),
            or_none(it.difference.map(|it| column.signed(it))),
            or_none(it.interval.map(|it| column.interval(it))),
            p_value(it.holm_p),
        ]
    };
    Rows::new(["Method", "Difference", "95% interval", "Holm p"], differences.iter().map(row))
}

fn colour_of(colours: &Colours<'_>, method: &str) -> Colour {
    colours.get(method).copied().unwrap_or(GREY)
}

/// Such as ` (the first 60 of 200)`.
fn cut(count: usize) -> String {
    if count > MOST_ROWS { format!(" (the first {MOST_ROWS} of {count})") } else { String::new() }
}

fn in_rows(
    part: &Part<'_>,
    column: Column<'_>,
    all: &[&Difference],
    colours: &Colours<'_>,
) -> Option<Figure> {
    let (scale, shown) = (if column.in_percent { 100.0 } else { 1.0 }, all.iter().take(MOST_ROWS));
    let mut marks = vec![Mark::vertical("", GREY, 0.0)];
    for (row, it) in shown.clone().enumerate() {
        let (colour, size) = (colour_of(colours, &it.method), it.difference?);
        let point = |value: f64| [scale * value, row as f64];
        let ends = it.interval.into_iter().flatten().map(point);
        marks.push(Kind::Intervals.of("95% interval", colour, ends));
        let (kind, name) = match it.holm_p {
            Some(_) if it.is_significant() => (Kind::Dots, "Significant"),
            Some(_) => (Kind::Rings, "Not significant"),
            None => (Kind::Ticks, "Untested"),
        };
        let remark = it.holm_p.map(|_| format!("Holm p {}", p_value(it.holm_p)));
        marks.push(kind.of(name, colour, [point(size)]).with_remarks(remark));
        let figure = (all.len() <= MOST_LABELLED).then_some([scale * size, row as f64 - 0.36]);
        let text = column.signed(size).replace('-', "−");
        marks.push(Kind::Text.of("", colour, figure).with_remarks([text]));
    }
    let names = shown.map(|it| part.title(&it.method).full()).collect();
    let title = format!("{}: difference from {}", column.heading(), part.against(all));
    let axis = Axis::new(format!("Difference{}", unit(part, column)));
    let mut figure = Figure::in_rows(title + &cut(all.len()), axis, ("Method", names), marks)?;
    figure.plot.y = figure.plot.y.covering([-0.7]);
    let key = "A difference is significant if its interval is clear of the dashed line at 0.";
    Some(Figure { rows: Some(table(part, column, all)), ..figure.with_note(note(key, all)) })
}

/// The means of each sweep over two settings, and whether any arm is in none of those.
pub fn mean_grids(part: &Part<'_>, column: Column<'_>) -> (Vec<Figure>, bool) {
    let samples = part.arms.iter().filter_map(|arm| {
        Some((part.title(&arm.method), (&arm.method, arm.metrics.get(column.name)?.sample)))
    });
    let (grids, rest) = SweepGrid::all(samples);
    let means = grids.iter().flat_map(SweepGrid::items).map(|it| it.1.mean);
    let [least, most] = [f64::min, f64::max].map(|end| means.clone().reduce(end).unwrap_or(0.0));
    let figure = |grid: &SweepGrid<(&String, _)>| {
        let text = |sample: &Sample| column.spread(sample.mean, sample.sd);
        let cell = |(_, sample): &(&String, Sample)| Cell {
            text: text(sample).replace(" ±", "\n±"),
            strength: (sample.mean - least) / (most - least).max(f64::MIN_POSITIVE),
            is_framed: false,
        };
        let rows = grid.items().map(|(name, sample)| [part.title(name).full(), text(sample)]);
        let rows = Some(Rows::new(["Method", "Mean ± SD"], rows));
        let unit = if column.in_percent { ", in %".into() } else { unit(part, column) };
        let title = format!("{}: {}{unit}", column.heading(), grid.name);
        let figure = grid.figure(title, ["Stronger is higher", ""], cell);
        Figure {
            rows,
            ..figure.with_note("Each cell is a mean ± sample SD over the finished runs.")
        }
    };
    (grids.iter().map(figure).collect(), !rest.is_empty())
}

/// The axis of a metric, with its unit.
pub fn axis(part: &Part<'_>, column: Column<'_>) -> Axis {
    match part.unit(column) {
        _ if column.in_percent => Axis::percent(column.heading()),
        Some(unit) => Axis::new(format!("{}, in {unit}", column.heading())),
        None => Axis::new(column.heading()),
    }
}

/// A dot for each finished run, in a row for each arm.
pub fn each_run(part: &Part<'_>, column: Column<'_>, colours: &Colours<'_>) -> Option<Figure> {
    let rows =
        part.arms.iter().take(MOST_ROWS).map(|arm| run_row(part, &arm.method, column, colours));
    let title = format!("{} of each run{}", column.heading(), cut(part.arms.len()));
    runs_in_rows(title, axis(part, column), rows.collect())
}

/// An arm's name and colour, and each of its runs' value and name.
pub type RunRow = (String, Colour, Vec<(f64, String)>);

pub(super) fn run_row(
    part: &Part<'_>,
    arm: &str,
    column: Column<'_>,
    colours: &Colours<'_>,
) -> RunRow {
    let runs = part.runs.iter().filter(|run| run.method == arm);
    let values = runs.filter_map(|run| Some((run.value(column.name)?, run.which())));
    (part.title(arm).full(), colour_of(colours, arm), values.collect())
}

/// A dot for each value, and a stroke at the mean of each row.
pub fn runs_in_rows(title: String, axis: Axis, rows: Vec<RunRow>) -> Option<Figure> {
    let (mut names, mut marks) = (Vec::new(), Vec::new());
    for (row, (name, colour, runs)) in rows.into_iter().enumerate() {
        let (values, remarks): (Vec<f64>, Vec<String>) = runs.into_iter().unzip();
        let place = |(index, &value)| [value, within_row(row, index, values.len())];
        let mean = Sample::of(&values).filter(|it| it.count > 1).map(|it| [it.mean, row as f64]);
        marks.push(Kind::Ticks.of("Mean", colour, mean));
        let points = values.iter().enumerate().map(place);
        marks.push(Kind::Dots.of("Runs", colour, points).with_remarks(remarks));
        names.push(name);
    }
    Figure::in_rows(title, axis, ("Method", names), marks)
}
