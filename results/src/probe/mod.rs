//! All that `probe` finds in some logits, as JSON, text and charts.

mod charts;
mod findings;
mod text;

pub use charts::figures;
pub use findings::Findings;
pub use text::describe;
