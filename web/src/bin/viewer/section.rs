//! What a section of evidence declares.

use flatlab_results::chart::Figure;
use leptos::prelude::AnyView;

use crate::state::State;

pub struct Section {
    pub id: &'static str,
    pub title: &'static str,
    /// How to read its charts.
    pub lead: &'static str,
    /// What results must have for it to be shown. If this is empty, its absence goes unremarked.
    pub needs: &'static str,
    pub figures: fn(State) -> Vec<Figure>,
    pub controls: Option<fn(State) -> AnyView>,
}
