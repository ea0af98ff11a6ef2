//! Keeps each run of a race in the tab's own storage, so that a reload resumes it.
//!
//! A record is whole by itself. If one cannot be written, its run resumes from an earlier one.

use flatlab_web::lessons::race::{Scene, Standing};
use leptos::prelude::window;

use crate::place::tab_storage;

/// Another copy of the site, or another release, has records of its own.
fn key(place: usize) -> String {
    let site = window().location().pathname().unwrap_or_default();
    format!("flatlab {} {site} race {place}", env!("CARGO_PKG_VERSION"))
}

pub fn save(scene: &Scene, place: usize, standing: &Standing) -> Option<()> {
    let bytes = postcard::to_allocvec(&(scene, standing)).ok()?;
    tab_storage()?.set_item(&key(place), &String::from_iter(bytes.into_iter().map(char::from))).ok()
}

/// The run at that `place`, if its record is of this `scene`.
pub fn load(scene: &Scene, place: usize) -> Option<Standing> {
    let bytes =
        Vec::from_iter(tab_storage()?.get_item(&key(place)).ok()??.chars().map(|it| it as u8));
    let (saved, standing): (Scene, Standing) = postcard::from_bytes(&bytes).ok()?;
    (saved == *scene).then_some(standing)
}

pub fn forget(place: usize) -> Option<()> {
    tab_storage()?.remove_item(&key(place)).ok()
}
