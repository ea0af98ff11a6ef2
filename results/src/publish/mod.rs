//! From folders and files to a result page, and to the tables that a study saves.

mod collect;
mod evidence;
mod live;
mod logits;
mod observer;
mod pace;
mod reproduce;
mod save;
#[cfg(test)]
mod tests;

pub use collect::{collect, collect_given, collect_with};
pub use live::{FEED, Live};
pub use observer::Observer;
pub use save::{PAGE_FILE, check_tables, save_page, save_tables};
