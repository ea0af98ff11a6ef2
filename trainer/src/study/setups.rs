//! The data and networks of a study, each read once.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use flatlab_results::stored::config::Config;
use flatlab_results::stored::layout::RUNS;
use flatlab_results::stored::study::runs_in;

use crate::run::{Outline, RunSettings};

pub(super) struct Setups {
    known: BTreeMap<Vec<String>, Outline>,
    /// The study's runs that took their data as stored, as the rest on that data then must.
    as_stored: Vec<Config>,
}

impl Setups {
    pub(super) fn of_study(folder: &Path) -> Self {
        let runs = runs_in(&folder.join(RUNS)).into_iter();
        let configs = runs.filter_map(|run| Config::read(&run).ok().flatten());
        let mut as_stored: Vec<Config> = configs.filter(Config::took_data_as_stored).collect();
        // One with a fixed order says more than one without.
        as_stored.sort_by_key(|it| it.recipe.shuffle);
        Self { known: BTreeMap::new(), as_stored }
    }

    /// `settings` as they apply in this study, and what they come to.
    pub(super) fn resolve(&mut self, settings: &RunSettings) -> Result<(RunSettings, &Outline)> {
        let is_alike = |it: &&Config| {
            let init = settings.start.init.as_ref().and_then(|path| std::path::absolute(path).ok());
            init.is_some() && it.init.as_ref().map(Into::into) == init
        };
        let settings = &settings.clone().reading_as(self.as_stored.iter().find(is_alike));
        let key = settings.setup();
        if !self.known.contains_key(&key) {
            let mut outline = Outline::of(settings)?;
            if !self.as_stored.is_empty() && self.sibling(&outline).is_none() {
                let other = Outline::of(&settings.carrying_on(self.as_stored.first())?)?;
                outline = if self.sibling(&other).is_some() { other } else { outline };
            }
            self.known.insert(key.clone(), outline);
        }
        let outline = &self.known[&key];
        Ok((settings.carrying_on(self.sibling(outline))?, outline))
    }

    fn sibling(&self, outline: &Outline) -> Option<&Config> {
        self.as_stored.iter().find(|it| it.data_digest == outline.config.data_digest)
    }
}
