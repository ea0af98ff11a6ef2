//! Statistical stability: sets of loss series, whose runs each leave out one training example.

pub mod averages;
pub mod beta;
pub mod mixing;
mod sets;

pub use sets::SeriesSet;
