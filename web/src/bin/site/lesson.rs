//! What the site knows of a lesson.

use leptos::prelude::AnyView;

pub struct Lesson {
    /// Links rely on it.
    pub route: &'static str,
    pub name: &'static str,
    pub question: &'static str,
    /// What the visitor must know to start.
    pub lead: &'static str,
    pub view: fn() -> AnyView,
}
