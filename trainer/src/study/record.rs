//! Writes a plan down as the study's `study.json`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use flatlab_results::publish;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::render::Format;
use flatlab_results::stored::layout::CONFIG;
use flatlab_results::stored::study::{Entry, Manifest};

use super::plan::{Plan, Planned};
use crate::lock;

/// Refuses a folder that holds something other than a study.
pub(super) fn write_manifest(plan: &Plan) -> Result<()> {
    if plan.out.join(CONFIG).exists() {
        refuse!("{} holds a single run, not a study\n  Choose another --out.", plan.out.display());
    }
    let _turn = lock::take_turn(&plan.out).or_refuse(|| "--out".into())?;
    let earlier = Manifest::read(&plan.out)?;
    let stranger =
        Format::FILES.iter().find(|it| earlier.is_none() && plan.out.join(it.1).exists());
    if let Some((_, name)) = stranger {
        refuse!(
            "{} has a {name} that the study would overwrite\n  Choose another --out.",
            plan.out.display()
        );
    }
    publish::check_tables(&plan.out)?;
    let entry = |run: &Planned| {
        let mut settings = run.outline.config.settings()?;
        settings.retain(|key, _| key != "precision" || run.settings.precision().is_some());
        let (arm, family) = (run.arm.clone(), run.family.clone());
        Ok(Entry { run: run.name.clone(), arm, family, seed: run.seed, settings })
    };
    let mut runs: Vec<Entry> = plan.runs.iter().map(entry).collect::<Result<_>>()?;
    if let Some(earlier) = earlier.filter(|_| plan.is_part) {
        // The rest of the study stays planned, in its order.
        let places: BTreeMap<_, _> =
            earlier.runs.iter().map(|it| it.run.clone()).zip(0..).collect();
        let planned: BTreeSet<String> = runs.iter().map(|it| it.run.clone()).collect();
        runs.extend(earlier.runs.into_iter().filter(|it| !planned.contains(&it.run)));
        runs.sort_by_key(|it| places.get(&it.run).copied().unwrap_or(usize::MAX));
    }
    Manifest::new(plan.settings.baseline.clone(), plan.settings.run_up, runs).write(&plan.out)
}
