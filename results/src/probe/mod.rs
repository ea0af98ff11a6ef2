//! All that `probe` finds in some logits, as JSON and as text.

mod findings;
mod text;

pub use findings::Findings;
pub use text::describe;
