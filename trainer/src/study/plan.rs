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

use super::file::{Choice, Design, Family};
use super::flags::StudyFlags;
use super::names;
use super::settings::{Overrides, Settings, arguments, parse};
use crate::console;
use crate::run::{Outline, TrainFlags, is_ignored};

const MAX_RUNS: usize = 10_000;
/// The settings that decide the data and the network.
const SETUP: [&str; 8] =
    ["data", "train-limit", "test-limit", "mean", "std", "model", "width", "init"];

pub struct Plan {
    pub out: PathBuf,
    pub flags: StudyFlags,
    pub device: String,
    /// See [`Design::is_part`].
    pub is_part: bool,
    /// Arm by arm.
    pub runs: Vec<Planned>,
}

#[derive(Clone)]
pub struct Planned {
    /// Its folder's name.
    pub name: String,
    pub folder: PathBuf,
    pub arm: String,
    pub family: String,
    pub seed: u64,
    pub settings: Settings,
    pub outline: Outline,
    pub stage: Stage,
}

/// What the run's folder holds already.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// This many epochs; if that is all of them, its measures remain.
    Trained(usize),
    Diverged,
    Done,
}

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
fn arms(family: &Family, room: usize) -> Result<Vec<(String, Settings)>> {
    let method: Method = match &family.choices["method"] {
        Choice::One(name) => name.parse()?,
        Choice::Sweep(_) => unreachable!("a design gives each family one method"),
    };
    let mut arms = vec![(family.name.clone(), Settings::new())];
    let choices = family.choices.iter().filter(|it| it.0 != LEAVE_OUT);
    for (key, choice) in choices.filter(|it| !is_ignored(method, it.0)) {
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
        let with = |(name, settings): &(String, Settings), (suffix, value): &(String, &String)| {
            let mut settings = settings.clone();
            settings.insert(key.clone(), (*value).clone());
            (format!("{name}{suffix}"), settings)
        };
        arms = arms.iter().flat_map(|arm| values.iter().map(|value| with(arm, value))).collect();
    }
    Ok(arms)
}

/// An arm's checked `settings`, once for each example that its runs leave out.
fn each_left_out(family: &Family, settings: &Settings) -> Result<Vec<Settings>> {
    let mut seen = BTreeSet::new();
    let with = |example: Option<&String>| {
        let mut settings = settings.clone();
        settings.extend(example.map(|it| (LEAVE_OUT.into(), it.clone())));
        let flags: TrainFlags = parse(&settings)?;
        if let Some(example) = flags.leave_out.filter(|&it| !seen.insert(it)) {
            refuse!("example {example} is left out twice, which would only repeat its runs");
        }
        flags.check().map(|()| settings)
    };
    family.left_out().into_iter().map(with).collect()
}

impl Plan {
    pub fn new(study: &Path, overrides: &Overrides) -> Result<Self> {
        let Design { flags, device, families, is_part } = Design::read(study, overrides)?;
        let usual_out = || Path::new("studies").join(study.file_stem().unwrap_or_default());
        let out = flags.out.clone().unwrap_or_else(usual_out);
        flags.measuring.wanted()?;
        flags.device.start_threads()?;
        let mut seeds = BTreeSet::new();
        if let Some(seed) = flags.seeds.iter().find(|&&it| !seeds.insert(it)) {
            refuse!("seed {seed} is listed twice, and would only repeat its runs");
        }
        // A slip in the last arm should not have to wait for the first arm's download.
        let (mut all, mut names) = (Vec::new(), BTreeSet::new());
        for family in &families {
            let room = (MAX_RUNS / seeds.len()).saturating_sub(all.len()) / family.left_out().len();
            for (arm, settings) in arms(family, room)? {
                names::folder(&arm, flags.seeds[0], None)?;
                if !names.insert(arm.to_lowercase()) {
                    refuse!("two arms are called `{arm}`, letter case aside");
                }
                let each = each_left_out(family, &settings).or_refuse(|| format!("arm `{arm}`"))?;
                all.extend(each.into_iter().map(|it| (&family.name, arm.clone(), it)));
            }
        }
        if let Some(name) = flags.baseline.as_ref().filter(|_| !is_part) {
            names.extend(families.iter().map(|it| it.name.to_lowercase()));
            if !names.contains(&name.to_lowercase()) {
                refuse!("the baseline `{name}` is none of this study's arms");
            }
        }
        let mut plan = Self { out, flags, device, is_part, runs: Vec::new() };
        let mut setups = BTreeMap::new();
        for (family, arm, settings) in all {
            plan.add(family, &arm, settings, &mut setups)?;
        }
        plan.adopt_earlier_runs()?;
        if plan.runs.iter().any(|it| it.outline.is_by_class && !it.outline.config.recipe.shuffle) {
            console::note(
                "warning: the training images lie class by class, so unshuffled batches hold few classes each; \
                 set `no-shuffle = false`",
            );
        }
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
        mut settings: Settings,
        setups: &mut BTreeMap<[Option<String>; 8], Outline>,
    ) -> Result<()> {
        let flags: TrainFlags = parse(&settings)?;
        let key = SETUP.map(|key| settings.get(key).cloned());
        if !setups.contains_key(&key) {
            setups.insert(key.clone(), Outline::of(&flags)?);
        }
        let setup = &setups[&key];
        // A run may start in another working folder.
        settings.entry("data".into()).and_modify(|it| it.clone_from(&setup.config.data));
        if let Some(path) = settings.get_mut("init") {
            *path = std::path::absolute(&*path)?.to_string_lossy().into_owned();
        }
        for &seed in &self.flags.seeds {
            let name = names::folder(arm, seed, flags.leave_out)?;
            let mut run = Planned {
                folder: self.out.join(RUNS).join(&name),
                name,
                arm: arm.into(),
                family: family.into(),
                seed,
                settings: settings.clone(),
                outline: setup.trained_as(&flags, seed)?,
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
        if !run.settings.contains_key("precision") {
            wanted.recipe.precision = stored.config.recipe.precision;
        }
        let differences = stored.config.differences(&wanted)?;
        if !differences.is_empty() {
            refuse!(
                "{} holds a run with other settings:\n    {}\n  \
                 Put the new settings in an arm of their own, or choose another --out.",
                run.folder.display(),
                differences.join("\n    ")
            );
        }
        let measuring = self.flags.measuring.arguments();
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
    pub fn train_arguments(&self) -> Vec<String> {
        arguments::<TrainFlags>(&self.settings)
    }

    pub fn epochs_left(&self) -> usize {
        match self.stage {
            Stage::Trained(epochs) => self.outline.config.recipe.epochs.saturating_sub(epochs),
            Stage::Diverged | Stage::Done => 0,
        }
    }
}
