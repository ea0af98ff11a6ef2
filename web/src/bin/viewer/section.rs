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
    /// Whether it starts unfolded.
    pub is_open: bool,
    /// Whether it has figures, where making them to find out would hold up the page.
    pub has_figures: Option<fn(State) -> bool>,
}

impl Section {
    pub const USUAL: Self = Self {
        id: "",
        title: "",
        lead: "",
        needs: "",
        figures: |_| Vec::new(),
        controls: None,
        is_open: false,
        has_figures: None,
    };
}
