//! The lessons. To add one, write a file like `rescale.rs` and name it in [`LESSONS`].

mod boundary;
mod evidence;
pub mod flips;
mod fsfp;
mod race;
mod rescale;
mod steps;
mod surface;

use crate::lesson::Lesson;

pub const LESSONS: &[Lesson] = &[
    flips::LESSON,
    boundary::LESSON,
    surface::LESSON,
    rescale::LESSON,
    fsfp::LESSON,
    steps::LESSON,
    race::LESSON,
    evidence::LESSON,
];
