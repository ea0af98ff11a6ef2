//! From users' tables, arrays and run folders to one comparison, and from that to text, charts and a page.
//!
//! Nothing here needs burn.

pub mod colour;
pub mod digits;
pub mod dynamics_tables;
pub mod files;
pub mod report;
pub mod results;
