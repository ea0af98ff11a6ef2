//! A linearised model's forecast, beside gradient descent on the model itself.

use flatlab_results::figures::linear;

use crate::section::Section;

pub const SECTION: Section = Section {
    id: "linear",
    title: "The linear regime",
    lead: "The prediction comes from the model's kernel at its initial weights alone. The largest \
           eigenvalue limits the step, and the least sets the pace. Where the lines part, the model has \
           stopped behaving as a linear one, or rounding has taken over.",
    needs: "",
    figures: |state| state.report().dynamics.linear.iter().flat_map(linear::figures).collect(),
    is_open: true,
    ..Section::USUAL
};
