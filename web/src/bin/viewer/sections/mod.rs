//! The evidence. A section is one file, and one line in [`SECTIONS`].

mod calibration;
mod cost;
mod curvature;
mod curves;
mod differences;
mod gap;
mod linear;
mod marks;
mod orbits;
pub mod probe;
mod seeds;
mod sharpness;
mod slices;
mod stability;
mod sweeps;

use flatlab_web::chart::{Axis, Mark, Plot};
use flatlab_web::raster::Pixels;
use flatlab_web::table::Rows;
use leptos::prelude::AnyView;

use crate::page::State;
use crate::scene::CROWD;

pub const SECTIONS: &[Section] = &[
    stability::beta::SECTION,
    stability::averages::SECTION,
    stability::mixing::SECTION,
    stability::beta::BOUND,
    orbits::ORBITS,
    orbits::DIAGRAMS,
    linear::SECTION,
    seeds::SECTION,
    differences::SECTION,
    curves::TRAINING,
    curvature::SECTION,
    calibration::SECTION,
    probe::SECTION,
    curves::DIAGNOSTICS,
    sharpness::DRAWS,
    sharpness::RADII,
    slices::SECTION,
    gap::SECTION,
    cost::SECTION,
    sweeps::SECTION,
];

/// In pixels.
const USUAL_HEIGHT: u32 = 240;
const ROW_HEIGHTS: [u32; 2] = [34, 24];
const AXIS_HEIGHT: u32 = 46;

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    /// How to read its charts.
    pub lead: &'static str,
    /// What results must have for it to be shown. If this is empty, its absence goes unremarked.
    pub needs: &'static str,
    pub figures: fn(State) -> Vec<Figure>,
    pub controls: Option<fn(State) -> AnyView>,
}

#[derive(Clone, PartialEq)]
pub struct Figure {
    pub title: String,
    pub plot: Plot,
    pub height: u32,
    /// Its table, where the marks do not hold its figures.
    pub rows: Option<Rows>,
    /// A picture that fills the area within its axes.
    pub backdrop: Option<Pixels>,
}

/// Only a plain word gets a capital; a symbol keeps its case.
fn capitalised(mut title: String) -> String {
    let word = title.split([' ', ':', ',']).next().unwrap_or_default();
    if !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase()) {
        title[..1].make_ascii_uppercase();
    }
    title
}

impl Figure {
    /// `None` if no mark has a point.
    fn new(title: String, [x, y]: [Axis; 2], mut marks: Vec<Mark>) -> Option<Self> {
        marks.retain(|it| !it.points.is_empty());
        let title = capitalised(title);
        marks.iter().any(|it| !it.name.is_empty()).then_some(Self {
            title,
            plot: Plot { x, y, marks },
            height: USUAL_HEIGHT,
            rows: None,
            backdrop: None,
        })
    }

    /// With a row for each of the methods in `names`, from the top down.
    fn in_rows(title: String, x: Axis, names: Vec<String>, marks: Vec<Mark>) -> Option<Self> {
        Self::in_rows_of("method", title, x, names, marks)
    }

    fn in_rows_of(
        what: &str,
        title: String,
        x: Axis,
        names: Vec<String>,
        marks: Vec<Mark>,
    ) -> Option<Self> {
        let height =
            AXIS_HEIGHT + ROW_HEIGHTS[usize::from(names.len() >= CROWD)] * names.len() as u32;
        Some(Self { height, ..Self::new(title, [x, Axis::names(what, names)], marks)? })
    }
}
