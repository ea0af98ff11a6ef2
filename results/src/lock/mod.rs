//! Folders that one process holds at a time, on any file system that machines share.
//!
//! `flock` is missing on some, and on others holds within one machine only. So a process puts a
//! claim into the folder, and holds the folder if it then finds no other claim there.

mod claim;
mod hold;
#[cfg(test)]
mod tests;

pub use hold::{Lock, TakenOver, take_turn};
