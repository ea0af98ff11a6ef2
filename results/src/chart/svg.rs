//! The elements that a chart is made of, and their SVG.

use std::fmt::{self, Display, Formatter, Write};

use html_escape::encode_text;

use super::mark::{Kind, Mark};

/// A stroked or filled shape.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Path {
    pub(super) outline: String,
    stroke: String,
    fill: String,
    width: f64,
    opacity: f64,
    dashes: &'static str,
}

impl Path {
    /// A thin line in the colour of the text.
    pub(super) fn rule(outline: String, opacity: f64) -> Self {
        let (stroke, fill) = ("currentColor".into(), "none".into());
        Self { outline, stroke, fill, width: 1.0, opacity, dashes: "none" }
    }

    /// In the style of `mark`.
    pub(super) fn of(mark: &Mark, outline: String) -> Self {
        let (colour, none) = (mark.colour.to_string(), String::from("none"));
        let line = Self { stroke: colour.clone(), width: 2.5, ..Self::rule(outline, 1.0) };
        match mark.kind {
            Kind::Line | Kind::Intervals | Kind::Text => line,
            Kind::Cells(opacity) => Self { stroke: none, fill: colour, opacity, ..line },
            Kind::Ticks | Kind::Frames => {
                Self { stroke: "currentColor".into(), width: 2.0, ..line }
            }
            Kind::Band => Self { stroke: none, fill: colour, opacity: 0.16, ..line },
            Kind::Tiles(_) => Self { fill: colour, width: 0.5, ..line },
            Kind::Faint => Self { width: 1.2, opacity: 0.45, ..line },
            Kind::Rings => Self { width: 1.5, ..line },
            Kind::Dots | Kind::Bars(_) => Self { stroke: none, fill: colour, opacity: 0.9, ..line },
            Kind::Dashed | Kind::Horizontal | Kind::Vertical => {
                Self { width: 1.5, dashes: "5 4", ..line }
            }
        }
    }
}

impl Display for Path {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { outline, stroke, fill, width, opacity, dashes } = self;
        if outline.is_empty() {
            return Ok(());
        }
        write!(
            f,
            r#"<path d="{outline}" stroke="{stroke}" fill="{fill}" stroke-width="{width}" opacity="{opacity}" stroke-dasharray="{dashes}"/>"#
        )
    }
}

/// One line of text.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Label {
    pub(super) text: String,
    /// A point on its baseline.
    pub(super) at: [f64; 2],
    pub(super) style: Style,
}

/// How a label stands at its point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    Start,
    Middle,
    End,
    /// Centred, and read from the bottom up.
    Rotated,
    /// From its start, larger and in bold.
    Title,
}

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let [x, y] = self.at;
        let rotation = if self.style == Style::Rotated { " rotate(-90)" } else { "" };
        let style = match self.style {
            Style::Start => r#"text-anchor="start""#,
            Style::Middle | Style::Rotated => r#"text-anchor="middle""#,
            Style::End => r#"text-anchor="end""#,
            Style::Title => r#"font-size="14" font-weight="bold""#,
        };
        let text = escaped(&self.text);
        write!(f, r#"<text transform="translate({x:.1} {y:.1}){rotation}" {style}>{text}</text>"#)
    }
}

/// `text` as an element's content. XML has no way to write most control characters.
pub(super) fn escaped(text: &str) -> String {
    let is_barred = |it: char| it.is_control() || ['\u{fffe}', '\u{ffff}'].contains(&it);
    encode_text(&text.replace(is_barred, " ")).into()
}

/// The elements' SVG, a line for each.
pub(super) fn markup(elements: &[impl Display]) -> String {
    let mut svg = String::new();
    for element in elements {
        let _ = writeln!(svg, "{element}");
    }
    svg
}
