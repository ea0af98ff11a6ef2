//! One description of a chart, drawn to SVG for commands, pages and lessons alike.
//!
//! A [`Plot`] is some [`Mark`]s on two [axes](Axis). A [`Layout`] places it at a size, and gives the
//! SVG that a page shows. A [`Figure`] is a plot with its title, and [`standalone`] writes any number
//! of those as one SVG file. Text is escaped as it is written, so a name may be anything.

mod axis;
mod figure;
mod layout;
mod mark;
mod pixels;
mod plot;
mod rows;
mod shorten;
mod standalone;
mod svg;
#[cfg(test)]
mod tests;

pub use axis::Axis;
pub use figure::Figure;
pub use layout::{Layout, PlacedPoint};
pub use mark::{Kind, Mark};
pub use pixels::Pixels;
pub use plot::Plot;
pub use rows::Rows;
pub use standalone::{Grid, standalone};
