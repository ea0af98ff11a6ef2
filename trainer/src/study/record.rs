//! What a study stores besides its runs: `study.json`, and an `arm.json` in each run's folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Planned};
use crate::atomic;
use crate::failure::{OrRefuse, refuse};
use crate::measuring::store::{self, Variant};
use crate::results::FILES;
use crate::run::CONFIG;

pub const RUNS: &str = "runs";
const MANIFEST: &str = "study.json";
const ARM: &str = "arm.json";
/// The version of both files.
const FORMAT: u32 = 1;

/// The latest plan. It keeps a run in the tables before that run has a folder.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub baseline: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_up: Option<usize>,
    pub runs: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Its folder's name.
    pub run: String,
    pub arm: String,
    pub family: String,
    pub seed: u64,
    pub settings: BTreeMap<String, String>,
}

/// A run's place in its study, and how its last attempt ended.
#[derive(Serialize, Deserialize)]
pub struct ArmFile {
    format: u32,
    pub arm: String,
    pub family: String,
    pub error: Option<String>,
    /// The flags with which it was last measured, and what that gave.
    pub measuring: Vec<String>,
    pub measured: Vec<Variant>,
}

/// `None` if there is no such file.
fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |bytes: std::io::Result<Vec<u8>>| -> Result<T> {
        let value: serde_json::Value = serde_json::from_slice(&bytes?)?;
        flatlab_shared::check_format(value["format"].as_u64().unwrap_or(0), FORMAT)?;
        Ok(serde_json::from_value(value)?)
    };
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => parse(bytes).map(Some).or_refuse(|| format!("cannot read {}", path.display())),
    }
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    atomic::write(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

impl Manifest {
    pub fn read(study: &Path) -> Result<Option<Self>> {
        read(&study.join(MANIFEST))
    }

    pub fn write(plan: &Plan) -> Result<()> {
        if plan.out.join(CONFIG).exists() {
            refuse!(
                "{} holds a single run, not a study\n  Choose another --out.",
                plan.out.display()
            );
        }
        let _turn = atomic::take_turn(&plan.out).or_refuse(|| "--out".into())?;
        let earlier = Self::read(&plan.out)?;
        let stranger = FILES.iter().find(|it| earlier.is_none() && plan.out.join(it.1).exists());
        if let Some((_, name)) = stranger {
            refuse!(
                "{} has a {name} that the study would overwrite\n  Choose another --out.",
                plan.out.display()
            );
        }
        let entry = |run: &Planned| {
            let mut settings = run.outline.config.settings()?;
            settings.retain(|key, _| key != "precision" || run.settings.contains_key(key));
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
        write(
            &plan.out.join(MANIFEST),
            &Self {
                format: FORMAT,
                baseline: plan.flags.baseline.clone(),
                run_up: plan.flags.run_up,
                runs,
            },
        )
    }
}

/// The folders within `folder` in which a run has started, or failed to.
pub fn runs_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<PathBuf> =
        entries.filter(|it| [CONFIG, ARM].iter().any(|name| it.join(name).is_file())).collect();
    folders.sort();
    folders
}

impl ArmFile {
    pub fn new(arm: &str, family: &str) -> Self {
        let (arm, family) = (arm.into(), family.into());
        Self {
            format: FORMAT,
            arm,
            family,
            error: None,
            measuring: Vec::new(),
            measured: Vec::new(),
        }
    }

    pub fn read(run: &Path) -> Result<Option<Self>> {
        read(&run.join(ARM))
    }

    pub fn write(&self, run: &Path) -> Result<()> {
        write(&run.join(ARM), self)
    }

    /// Whether `run` was measured with these flags, and still has what that gave.
    pub fn is_measured(run: &Path, measuring: &[String]) -> bool {
        Self::read(run).ok().flatten().is_some_and(|file| {
            let saved: Vec<Variant> =
                store::saved(run).taken.iter().map(|it| it.variant()).collect();
            file.measuring == measuring && file.measured.iter().all(|it| saved.contains(it))
        })
    }
}
