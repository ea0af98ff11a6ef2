//! Every run of a study, resolved and checked before any of them starts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use flatlab_results::refusal::{OrRefuse, refuse};
use flatlab_results::stored::config::{Config, LEAVE_OUT};
use flatlab_results::stored::layout::{CONFIG, RUNS};
use flatlab_results::stored::run::StoredRun;
use flatlab_results::stored::study::{ArmFile, runs_in};
use flatlab_shared::method::Method;
use flatlab_shared::setting::{Declared, Texts};

use super::file::{Choice, Design, Family};
use super::names;
use super::settings::{StudyOverrides, StudySettings};
use super::setups::Setups;
use crate::run::{Outline, RunSettings};

const MAX_RUNS: usize = 10_000;

/// A study, ready to be carried out.
pub struct Plan {
    /// Its folder.
    pub out: PathBuf,
    /// What holds for all of it.
    pub settings: StudySettings,
    /// Whether the seeds or the methods were chosen apart from its file, so that this may be only
    /// part of the study.
    pub is_part: bool,
    /// Arm by arm.
    pub runs: Vec<Planned>,
}

/// One run of a study.
#[derive(Clone)]
pub struct Planned {
    /// Its folder's name.
    pub name: String,
    /// That folder.
    pub folder: PathBuf,
    /// Its arm's name.
    pub arm: String,
    /// That name without the settings of any sweep.
    pub family: String,
    /// Its seed.
    pub seed: u64,
    /// What it is told to be.
    pub settings: RunSettings,
    /// What that comes to.
    pub outline: Outline,
    /// How far it has got.
    pub stage: Stage,
}

/// What the run's folder holds already.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// This many epochs; if that is all of them, its measures remain.
    Trained(usize),
    /// A run whose numbers overflowed.
    Diverged,
    /// A run that is trained and measured.
    Done,
}

/// Part I of N of a study's runs, which is written `I/N`.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let shard = parts.map(|(index, count)| Self { index, count });
        shard.filter(|it| it.index < it.count).ok_or("give I/N with I from 0 to N − 1, such as 0/4")
    }
}

/// A family's arms: one for each combination of the swept settings that its method reads.
fn arms(family: &Family, room: usize) -> Result<Vec<(String, Texts)>> {
    let method: Method = match &family.choices["method"] {
        Choice::One(name) => name.parse()?,
        Choice::Sweep(_) => unreachable!("a design gives each family one method"),
    };
    let mut arms = vec![(family.name.clone(), Texts::new())];
    let choices = family.choices.iter().filter(|it| it.0 != LEAVE_OUT);
    for (key, choice) in choices.filter(|it| !method.ignores(it.0)) {
        // Each value, with what it adds to the arm's name.
        let values: Vec<(String, &String)> = match choice {
            Choice::One(value) => vec![(String::new(), value)],
            Choice::Sweep(values) => {
                values.iter().map(|it| (format!("-{key}={}", it.written), &it.value)).collect()
            }
        };
        if arms.len() * values.len() > room {
            refuse!("the study has more than the limit of {MAX_RUNS} runs");
        }
        let with = |(name, settings): &(String, Texts), (suffix, value): &(String, &String)| {
            let mut settings = settings.clone();
            settings.insert(key.clone(), (*value).clone());
            (format!("{name}{suffix}"), settings)
        };
        arms = arms.iter().flat_map(|arm| values.iter().map(|value| with(arm, value))).collect();
    }
    Ok(arms)
}

/// An arm's checked settings, once for each example that its runs leave out.
fn each_left_out(family: &Family, texts: &Texts) -> Result<Vec<RunSettings>> {
    let mut seen = BTreeSet::new();
    let with = |example: Option<&String>| {
        let settings =
            RunSettings::default().with(texts)?.with(example.map(|it| (LEAVE_OUT, it)))?;
        if let Some(example) = settings.trial_recipe()?.leave_out.filter(|&it| !seen.insert(it)) {
            refuse!("example {example} is left out twice, which would only repeat its runs");
        }
        Ok(settings)
    };
    family.left_out().into_iter().map(with).collect()
}

impl Plan {
    /// Reads the preset or file `study`, with its data, and looks at what its folder holds.
    pub fn new(study: &Path, overrides: &StudyOverrides) -> Result<Self> {
        let Design { settings: whole, families, is_part } = Design::read(study, overrides)?;
        let usual_out = || Path::new("studies").join(study.file_stem().unwrap_or_default());
        let out = whole.out.clone().unwrap_or_else(usual_out);
        whole.device.start_threads()?;
        let mut seeds = BTreeSet::new();
        if let Some(seed) = whole.seeds.iter().find(|&&it| !seeds.insert(it)) {
            refuse!("seed {seed} is listed twice, and would only repeat its runs");
        }
        // A slip in the last arm should not have to wait for the first arm's download.
        let (mut all, mut names) = (Vec::new(), BTreeSet::new());
        for family in &families {
            let room = (MAX_RUNS / seeds.len()).saturating_sub(all.len()) / family.left_out().len();
            for (arm, settings) in arms(family, room)? {
                names::folder(&arm, whole.seeds[0], None)?;
                if !names.insert(arm.to_lowercase()) {
                    refuse!("two arms are called `{arm}`, letter case aside");
                }
                let each = each_left_out(family, &settings).or_refuse(|| format!("arm `{arm}`"))?;
                if whole.select.is_some() && each[0].data.validation.unwrap_or(0) == 0 {
                    refuse!(
                        "select needs images to choose on, and arm `{arm}` holds none out\n  Set `validation` too."
                    );
                }
                all.extend(each.into_iter().map(|it| (&family.name, arm.clone(), it)));
            }
        }
        if let Some(name) = whole.baseline.as_ref().filter(|_| !is_part) {
            names.extend(families.iter().map(|it| it.name.to_lowercase()));
            if !names.contains(&name.to_lowercase()) {
                refuse!("the baseline `{name}` is none of this study's arms");
            }
        }
        let mut plan = Self { out, settings: whole, is_part, runs: Vec::new() };
        let mut setups = Setups::of_study(&plan.out);
        for (family, arm, settings) in all {
            plan.add(family, &arm, settings, &mut setups)?;
        }
        plan.adopt_earlier_runs()?;
        Ok(plan)
    }

    /// A run that an earlier plan made under another name is reused, in its own folder. So a setting
    /// can grow into a sweep, and an arm can be renamed.
    fn adopt_earlier_runs(&mut self) -> Result<()> {
        let identity = |config: &Config| -> Result<_> {
            let mut settings = config.settings()?;
            settings.retain(|key, _| key != "precision" && key != "data");
            Ok((settings, config.recipe.seed))
        };
        let planned: BTreeSet<&PathBuf> = self.runs.iter().map(|run| &run.folder).collect();
        let mut earlier = BTreeMap::new();
        for folder in runs_in(&self.out.join(RUNS)).into_iter().filter(|it| !planned.contains(it)) {
            if let Ok(Some(stored)) = StoredRun::read(&folder) {
                earlier.extend(identity(&stored.config).ok().map(|it| (it, folder)));
            }
        }
        for index in 0..self.runs.len() {
            let run = &self.runs[index];
            if earlier.is_empty() || run.folder.join(CONFIG).exists() {
                continue;
            }
            let key = identity(&run.outline.config)?;
            let Some(folder) = earlier.get(&key).cloned() else { continue };
            let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let adopted = Planned { name, folder, ..run.clone() };
            if let Ok(stage) = self.stage_of(&adopted) {
                self.runs[index] = Planned { stage, ..adopted };
                earlier.remove(&key);
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        family: &str,
        arm: &str,
        settings: RunSettings,
        setups: &mut Setups,
    ) -> Result<()> {
        let (mut settings, setup) = setups.resolve(&settings)?;
        // A run may start in another working folder.
        settings.data.data = settings.data.data.map(|_| setup.config.data.clone());
        settings.start.init = settings.start.init.map(std::path::absolute).transpose()?;
        for &seed in &self.settings.seeds {
            let outline = setup.trained_as(&settings, seed)?;
            let name = names::folder(arm, seed, outline.config.recipe.leave_out)?;
            let mut run = Planned {
                folder: self.out.join(RUNS).join(&name),
                name,
                arm: arm.into(),
                family: family.into(),
                seed,
                settings: settings.clone(),
                outline,
                stage: Stage::Trained(0),
            };
            run.stage = self.stage_of(&run)?;
            self.runs.push(run);
        }
        Ok(())
    }

    /// Refuses a folder that holds a run with other settings.
    fn stage_of(&self, run: &Planned) -> Result<Stage> {
        // A damaged run fails in its turn, and does not stop the others.
        let Ok(Some(stored)) = StoredRun::read(&run.folder) else { return Ok(Stage::Trained(0)) };
        let mut wanted = run.outline.config.clone();
        if run.settings.precision().is_none() {
            wanted.recipe.precision = stored.config.recipe.precision;
        }
        let differences = run.settings.differences(&stored.config, &wanted)?;
        if !differences.is_empty() {
            refuse!(
                "{} holds a run with other settings:\n    {}\n  \
                 Put the new settings in an arm of their own, or choose another --out.",
                run.folder.display(),
                differences.join("\n    ")
            );
        }
        let measuring = self.settings.measuring.record();
        Ok(match stored.diverged_in {
            Some(_) => Stage::Diverged,
            None if stored.is_finished() && ArmFile::is_measured(&run.folder, &measuring) => {
                Stage::Done
            }
            None => Stage::Trained(stored.epochs.len()),
        })
    }

    /// Whether `run` has by now come to an end that another attempt would not change.
    pub fn is_settled(&self, run: &Planned) -> bool {
        matches!(self.stage_of(run), Ok(Stage::Done | Stage::Diverged))
    }

    /// The runs of `shard`, which is dealt them in turn, so that each gets its share of every arm.
    pub fn share(&self, shard: Option<Shard>) -> Vec<&Planned> {
        let Shard { index, count } = shard.unwrap_or(Shard { index: 0, count: 1 });
        self.runs.iter().skip(index).step_by(count).collect()
    }

    /// Those with work left, seed by seed, so that a study stopped early has whole pairs.
    pub fn remaining(&self, shard: Option<Shard>) -> Vec<&Planned> {
        let mut runs = self.share(shard);
        runs.retain(|run| matches!(run.stage, Stage::Trained(_)));
        runs.sort_by_key(|run| (run.seed, run.outline.config.recipe.leave_out));
        runs
    }
}

impl Planned {
    /// The epochs that it has still to train.
    pub fn epochs_left(&self) -> usize {
        match self.stage {
            Stage::Trained(epochs) => self.outline.config.recipe.epochs.saturating_sub(epochs),
            Stage::Diverged | Stage::Done => 0,
        }
    }
}
