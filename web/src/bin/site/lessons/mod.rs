//! The lessons. To add one, write a file like `rescale.rs` and name it in [`LESSONS`].

mod boundary;
mod evidence;
pub mod flips;
mod fsfp;
mod race;
mod rescale;
mod steps;

use leptos::prelude::AnyView;

pub const LESSONS: &[Lesson] = &[
    flips::LESSON,
    boundary::LESSON,
    rescale::LESSON,
    fsfp::LESSON,
    steps::LESSON,
    race::LESSON,
    evidence::LESSON,
];

pub struct Lesson {
    /// Links rely on it.
    pub route: &'static str,
    pub name: &'static str,
    pub question: &'static str,
    /// What the visitor must know to start.
    pub lead: &'static str,
    pub view: fn() -> AnyView,
}
