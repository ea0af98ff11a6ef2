//! From users' tables, arrays and run folders to one comparison, and from that to text, charts and a page.
//!
//! ```text
//! bytes ─readers─┐
//!                ├─► runs ─► comparison ─► render, page
//! stored ─gather─┘
//! ```
//!
//! Nothing here needs burn, and nothing prints. All that touches the file system is behind the
//! default feature `folders`; the rest, with the feature `readers`, also runs in a browser.

pub mod chart;
pub mod colour;
pub mod comparison;
pub mod digits;
pub mod figures;
pub mod page;
#[cfg(feature = "readers")]
pub mod readers;
pub mod render;
pub mod runs;
mod spelling;
pub mod titles;

#[cfg(feature = "folders")]
pub mod atomic;
#[cfg(feature = "folders")]
pub mod gather;
#[cfg(feature = "folders")]
pub mod input;
#[cfg(feature = "folders")]
pub mod lock;
#[cfg(feature = "folders")]
pub mod output;
#[cfg(feature = "folders")]
pub mod probe;
#[cfg(feature = "folders")]
pub mod publish;
#[cfg(feature = "folders")]
pub mod refusal;
#[cfg(feature = "folders")]
pub mod stored;
