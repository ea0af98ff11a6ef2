//! The command line. Each command has one file, which parses flags, calls the library, and prints.

mod bench;
mod bounds;
mod check;
pub mod command;
mod compare;
mod completions;
mod data;
mod demo;
mod devices;
mod dynamics;
mod eval;
mod flags;
mod layout;
mod model;
pub mod output;
mod paths;
mod pictures;
mod probe;
mod report;
mod rescale;
mod serve;
mod sharpness;
mod study;
mod timings;
mod train;
