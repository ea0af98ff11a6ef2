//! Training that does not converge: a toy map's orbits, the statistical stability of loss series,
//! and the linear regime. All of it is plain f64.

mod bifurcation;
mod bound;
mod collection;
mod linear;
mod map;
mod mixing;
mod orbit;
mod regression;
mod stability;
#[cfg(test)]
mod tests;

pub use bifurcation::{Column, Diagram, Window};
#[cfg(feature = "tensor")]
pub(crate) use bound::theorem_1;
pub use bound::{Generalisation, Risk};
pub use collection::Dynamics;
pub use linear::{Course, Linear};
pub use map::Map;
pub use orbit::Orbit;
pub use regression::{Examples, Regression};
pub use stability::{Losses, Ratio, Series, Stability, running_averages};
