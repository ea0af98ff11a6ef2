//! A page's first screen: the verdict, the main chart and the study's size. It needs no scripts.

use super::focus::Focus;
use super::key;
use super::markup::{block, element, list, text};
use crate::chart::{Figure, Layout};
use crate::comparison::Comparison;
use crate::figures::overview::{self, Colours};
use crate::render::cautions::{Readings, first_few};
use crate::render::summary::MOST_LISTED;
use crate::render::{Block, Part};
use crate::runs::label;

/// The style sheet shows the chart at one of these widths, in pixels.
const WIDTHS: [(&str, f64); 2] = [("narrow", 312.0), ("wide", 620.0)];

/// Any warnings, and then each group's verdict with all that bears on it.
pub fn answer(comparison: &Comparison, focus: &Focus<'_>) -> String {
    if comparison.runs.is_empty() {
        return String::new();
    }
    let (colours, readings) = (overview::colours(comparison), Readings::of(comparison));
    let warnings = comparison.notes.iter().filter(|it| is_warning(it)).cloned();
    let mut html = String::new();
    for (group, part) in focus.parts(comparison) {
        html.extend((!group.is_empty()).then(|| text("h3", &label(group))));
        html += &if part.arms.is_empty() {
            text("p", "No method is picked.")
        } else {
            glance(&part, focus, &colours, readings.about(group))
        };
    }
    let hidden = "Methods that are not picked still count in the corrections and correlations.";
    html.extend((!focus.hidden.is_empty()).then(|| text("p class=\"soft\"", hidden)));
    list("ul class=\"troubles\"", warnings)
        + &text("h2", "The answer")
        + &element("div class=\"findings\"", &html)
}

fn is_warning(note: &str) -> bool {
    note.contains("warning: ")
}

fn glance(
    part: &Part<'_>,
    focus: &Focus<'_>,
    colours: &Colours<'_>,
    readings: Vec<String>,
) -> String {
    let column = focus.column(part);
    let grounds = column.map(|column| part.grounds(column)).unwrap_or_default();
    let opening = [
        text("p class=\"verdict\"", &part.verdict(column)),
        list("ul class=\"grounds\"", grounds.into_iter().chain(part.progress())),
    ];
    let fact = |name: &str, value: &str| element("div", &(text("dt", name) + &text("dd", value)));
    let size: String = part.size().iter().map(|it| fact(it.name, &it.text)).collect();
    let reach = (!size.is_empty() && !part.differences.is_empty()).then(|| key::REACH.to_owned());
    let size = if size.is_empty() { size } else { element("dl class=\"size\"", &size) };
    let figures = column.map(|column| overview::figures(part, column, colours)).unwrap_or_default();
    let charts = element("div class=\"charts\"", &figures.iter().map(chart).collect::<String>());

    let lists = [part.troubles(), part.unlike_arms()].map(|it| first_few(it, MOST_LISTED));
    let readings = readings.into_iter().filter(|it| !is_warning(it));
    let cautions = list("ul class=\"cautions\"", lists.concat().into_iter().chain(readings));
    let asides = column.map(|column| part.asides(column)).unwrap_or_default();
    let beside = element("div class=\"glance\"", &[size, charts, cautions].concat());
    let asides = list("ul class=\"asides\"", reach.into_iter().chain(asides));
    let terms = key::terms(part);
    let terms = if terms.is_empty() { terms } else { text("p class=\"soft\"", &terms) };
    opening.concat() + &beside + &asides + &terms
}

fn chart(figure: &Figure) -> String {
    let svg = |(class, width): (&str, f64)| {
        let layout = Layout::with_key(&figure.plot, width, figure.height.into());
        let tag = format!(
            "svg class=\"{class}\" role=\"img\" aria-label=\"A chart. Its figures are in the tables below.\" \
             viewBox=\"0 0 {width} {}\" font-size=\"12\" fill=\"currentColor\" stroke-linecap=\"round\"",
            layout.size[1]
        );
        element(&tag, &(layout.paths() + &layout.labels()))
    };
    let note = if figure.note.is_empty() { String::new() } else { text("p", &figure.note) };
    element("figure", &(text("figcaption", &figure.title) + &WIDTHS.map(svg).concat() + &note))
}

/// What `compare` prints, as a fragment of HTML that needs no style sheet.
pub fn summary(comparison: &Comparison) -> String {
    let set = |it: &Block| match it {
        Block::Notes(notes) => {
            let lines = notes.iter().map(|it| text("span", it));
            element("p", &Vec::from_iter(lines).join("<br>"))
        }
        other => block(other),
    };
    crate::render::summary(comparison).iter().map(set).collect()
}
