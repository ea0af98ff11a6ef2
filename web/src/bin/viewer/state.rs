//! The state that the page's parts share.

use std::sync::Arc;

use flatlab_results::comparison::Comparison;
use flatlab_results::page::Report;
use flatlab_results::render::dynamics::stabilities;
use flatlab_results::runs::label;
use flatlab_shared::Result;
use flatlab_shared::dynamics::Stability;
use leptos::prelude::*;

use crate::picks::Picks;
use crate::probed::{Probed, probe};
use crate::scene::Scene;

/// A report that is known to have statistics.
#[derive(Clone)]
pub struct Results {
    pub report: Arc<Report>,
    /// Against the report's own baseline.
    default_comparison: Arc<Comparison>,
}

impl Results {
    pub fn of(report: Result<Report>) -> Result<Self> {
        let report = report?;
        Ok(Self { default_comparison: report.compare(None)?.into(), report: report.into() })
    }
}

#[derive(Clone, Copy)]
pub struct State {
    pub results: RwSignal<Results>,
    pub picks: RwSignal<Picks>,
    /// Against the baseline that is picked.
    pub comparison: Memo<Arc<Comparison>>,
    /// So that sliding ε redraws the probe alone.
    pub picks_without_noise: Memo<Picks>,
    pub probed: Memo<Vec<Probed>>,
    /// One for each of the report's sets of loss series.
    pub stabilities: Memo<Arc<Vec<Stability>>>,
    /// Unfolds every section.
    pub unfolding: Trigger,
}

impl State {
    pub fn new(results: Results, picks: RwSignal<Picks>) -> Self {
        let results = RwSignal::new(results);
        let baseline = Memo::new(move |_| picks.read().baseline.clone());
        let comparison = Memo::new(move |_| {
            let (Results { report, default_comparison }, baseline) =
                (results.get(), baseline.get());
            let picked = (!baseline.is_empty()).then(|| report.compare(Some(&baseline)).ok());
            picked.flatten().map_or(default_comparison, Arc::new)
        });
        let picks_without_noise = Memo::new(move |_| Picks { noise: 0.0, ..picks.get() });
        let noise = Memo::new(move |_| picks.read().noise);
        let probed = Memo::new(move |_| {
            let Results { report, default_comparison } = results.get();
            probe(
                &Scene::of(&report, &default_comparison, &picks_without_noise.read()),
                noise.get(),
            )
        });
        let stabilities = Memo::new(move |_| {
            Arc::new(stabilities(&results.read().report.dynamics.series).unwrap_or_default())
        });
        Self {
            results,
            picks,
            comparison,
            picks_without_noise,
            probed,
            stabilities,
            unfolding: Trigger::new(),
        }
    }

    /// A page may hold orbits or loss series alone.
    pub fn has_runs(self) -> bool {
        !self.report().runs.is_empty()
    }

    pub fn report(self) -> Arc<Report> {
        self.results.read().report.clone()
    }

    pub fn with_scene<T>(self, look: impl FnOnce(&Scene<'_>) -> T) -> T {
        look(&Scene::of(&self.report(), &self.comparison.get(), &self.picks_without_noise.get()))
    }

    /// A link made for other results may name what these lack.
    pub fn unknown_pick(self) -> Option<String> {
        let (picks, comparison) = (self.picks_without_noise.get(), self.comparison.get());
        let group = self.with_scene(|it| label(it.group));
        let named = [
            ("group", &picks.group, picks.group == group),
            ("baseline", &picks.baseline, picks.baseline == comparison.baseline),
            ("metric", &picks.metric, comparison.metrics.contains(&picks.metric)),
        ];
        let (what, name, _) = named.into_iter().find(|it| !it.1.is_empty() && !it.2)?;
        Some(format!("These results have no {what} “{name}”, so the usual one is shown."))
    }
}
