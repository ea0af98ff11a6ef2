//! A plot with all that it needs to be shown.

use super::axis::Axis;
use super::mark::Mark;
use super::pixels::Pixels;
use super::plot::Plot;
use super::rows::Rows;
use crate::spelling::capitalised;

/// In pixels.
const USUAL_HEIGHT: u32 = 240;
const AXIS_HEIGHT: u32 = 46;
/// This many rows stand closer together.
const MANY_ROWS: usize = 9;

/// A plot under its title.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figure {
    /// Says what it shows.
    pub title: String,
    /// How to read it. A file has this under the title, since no page explains it there.
    pub note: String,
    /// What is drawn.
    pub plot: Plot,
    /// In pixels, without the title and the legend.
    pub height: u32,
    /// Its table, where the marks do not hold its figures.
    pub rows: Option<Rows>,
    /// A picture that fills the area within its axes.
    pub backdrop: Option<Pixels>,
}

impl Figure {
    /// `plot` as it is, at the usual height.
    pub fn of(title: String, plot: Plot) -> Self {
        Self { title: capitalised(title), plot, height: USUAL_HEIGHT, ..Self::default() }
    }

    /// Of the marks that have a point. `None` if no such mark has a name.
    pub fn new(title: String, [x, y]: [Axis; 2], mut marks: Vec<Mark>) -> Option<Self> {
        marks.retain(|it| !it.points.is_empty());
        marks.iter().any(|it| !it.name.is_empty()).then(|| Self::of(title, Plot { x, y, marks }))
    }

    /// The same with a row for each of `names`, from the top down. `what` says what they name.
    pub fn in_rows(
        title: String,
        x: Axis,
        (what, names): (&str, Vec<String>),
        marks: Vec<Mark>,
    ) -> Option<Self> {
        let row_height = if names.len() < MANY_ROWS { 34 } else { 24 };
        let height = AXIS_HEIGHT + row_height * names.len() as u32;
        Some(Self { height, ..Self::new(title, [x, Axis::names(what, names)], marks)? })
    }

    /// With that [note](Self::note).
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// With a sentence more in its note, which says what it is of, such as a study's size.
    pub fn in_context(self, context: &str) -> Self {
        let note = format!("{} {context}.", self.note);
        if context.is_empty() { self } else { self.with_note(note.trim_start()) }
    }
}
