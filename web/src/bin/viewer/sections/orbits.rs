//! The toy map: single orbits, and bifurcation diagrams.

use flatlab_results::figures::{bifurcation, orbit};

use crate::section::Section;

pub const ORBITS: Section = Section {
    id: "orbits",
    title: "Orbits of the toy map",
    lead: "Gradient descent on one weight. In a cobweb, a step goes up or down to the curve, and then \
           across to the diagonal. The dots are where the orbit ends up.",
    needs: "",
    figures: |state| state.report().dynamics.orbits.iter().flat_map(orbit::figures).collect(),
    is_open: true,
    ..Section::USUAL
};

pub const DIAGRAMS: Section = Section {
    id: "bifurcations",
    title: "From rest to chaos",
    lead: "Above each learning rate are the weights that gradient descent keeps visiting, from many \
           starts. One line is a fixed point, a fork a cycle, and a smear chaos, where the Lyapunov \
           exponent is above 0. Orbits that escape are left out.",
    needs: "",
    figures: |state| {
        let figures = |diagram: &_| bifurcation::figures(diagram, bifurcation::PAGE_PIXELS);
        state.report().dynamics.diagrams.iter().flat_map(figures).collect()
    },
    is_open: true,
    ..Section::USUAL
};
