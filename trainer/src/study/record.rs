//! Writes a plan down as the study's `study.json`, once nothing is known to stand in its way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use flatlab_results::publish;
use flatlab_results::refusal::refuse;
use flatlab_results::render::Format;
use flatlab_results::stored::layout::CONFIG;
use flatlab_results::stored::model::StoredModel;
use flatlab_results::stored::run::StoredRun;
use flatlab_results::stored::study::{ArmFile, Entry, Manifest};

use super::plan::{Plan, Planned};
use crate::lock::{self, Lock};
use crate::run;

/// A plan that may be written down. It holds the study's folder, which it has not changed.
pub(super) struct Record<'a> {
    plan: &'a Plan,
    manifest: Manifest,
    turn: Lock,
}

impl<'a> Record<'a> {
    /// Refuses a plan whose `remaining` runs cannot be done, or whose tables or `page` would
    /// overwrite other files.
    pub(super) fn prepare(plan: &'a Plan, remaining: &[&Planned], page: &Path) -> Result<Self> {
        let out = plan.out.display();
        if plan.out.join(CONFIG).exists() {
            refuse!("{out} holds a single run, not a study\n  Choose another --out.");
        }
        remaining.iter().try_for_each(|run| check_measurable(run))?;
        let turn = lock::take_turn(&plan.out)?;
        let earlier = Manifest::read(&plan.out)?;
        let stranger =
            Format::FILES.iter().find(|it| earlier.is_none() && plan.out.join(it.1).exists());
        if let Some((_, name)) = stranger {
            refuse!("{out} has a {name} that the study would overwrite\n  Choose another --out.");
        }
        publish::check_tables(&plan.out)?;
        publish::PAGE_FILE.check(page)?;
        Ok(Self { plan, manifest: manifest(plan, earlier)?, turn })
    }

    /// Also restores any damaged files of the plan's runs.
    pub(super) fn write(self) -> Result<()> {
        self.turn.check()?;
        self.manifest.write(&self.plan.out)?;
        drop(self.turn);
        self.plan.runs.iter().for_each(|run| drop(run::restore(&run.folder)));
        Ok(())
    }
}

/// Refuses a run that is trained, and has lost the weights to be measured.
fn check_measurable(run: &Planned) -> Result<()> {
    let stored = StoredRun::read(&run.folder).ok().flatten().filter(StoredRun::is_finished);
    if stored.is_some_and(|stored| StoredModel::read(&run.folder, &stored).tensors.is_none()) {
        let flags = ArmFile::read(&run.folder).ok().flatten().map(|file| file.measuring.join(" "));
        let repeat = flags.filter(|flags| !flags.is_empty()).map(|flags| {
            format!(
                "\n  To keep its measures, repeat the flags with which they were taken: {flags}"
            )
        });
        refuse!(
            "{} cannot be measured as asked: its weights are deleted or damaged{}\n  \
             To train it again, delete its folder.",
            run.folder.display(),
            repeat.unwrap_or_default()
        );
    }
    Ok(())
}

fn manifest(plan: &Plan, earlier: Option<Manifest>) -> Result<Manifest> {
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
    let mut manifest = Manifest::new(plan.settings.baseline.clone(), plan.settings.run_up, runs);
    manifest.select = plan.settings.selecting().map(String::from);
    Ok(manifest)
}
