//! A result page: the versioned value inside it, and all of it that reads without scripts.
//!
//! The value holds runs and their evidence, never statistics. Whoever shows it computes those with
//! [`Report::compare`], against any baseline.

mod evidence;
mod focus;
mod glance;
pub mod html;
mod key;
mod markup;
mod predictions;
mod progress;
mod record;
mod report;
pub mod series;
mod template;
#[cfg(test)]
mod tests;

pub use evidence::{Draws, Origin, Passage, Reproduction, Scan};
pub use predictions::{LogitSample, Predictions};
pub use progress::{PROGRESS, Progress};
pub use record::Record;
pub use report::{MAX_BYTES, Report};
pub use template::{TEMPLATE, is_page, is_page_or_json};
