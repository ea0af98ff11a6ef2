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
mod paths;
mod probe;
mod seeds;
mod selection;
mod sharpness;
mod slices;
mod spectrum;
mod stability;
mod sweeps;

use crate::section::Section;

pub const SECTIONS: &[Section] = &[
    stability::BETA,
    stability::AVERAGES,
    stability::MIXING,
    stability::BOUND,
    orbits::ORBITS,
    orbits::DIAGRAMS,
    linear::SECTION,
    selection::SECTION,
    seeds::SECTION,
    differences::SECTION,
    curves::TRAINING,
    curvature::SECTION,
    calibration::SECTION,
    probe::SECTION,
    curves::DIAGNOSTICS,
    sharpness::DRAWS,
    sharpness::RADII,
    sharpness::ASCENT,
    spectrum::SECTION,
    slices::SECTION,
    paths::SECTION,
    gap::SECTION,
    cost::SECTION,
    sweeps::SECTION,
];
