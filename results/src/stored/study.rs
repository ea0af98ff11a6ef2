//! What a study stores besides its runs: `study.json`, and an `arm.json` in each run's folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::layout::{ARM, CONFIG, MANIFEST, MODEL};
use super::measures::{SavedMeasures, Variant};
use crate::atomic;
use crate::input::parse_if_present;
use crate::refusal::OrRefuse;

/// The version of both files.
const FORMAT: u32 = 1;

/// The latest plan. It keeps a run in the tables before that run has a folder.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// The arm that the others are held against, if the study names one.
    pub baseline: Option<String>,
    /// The epochs that its stability does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_up: Option<usize>,
    /// The score that chooses among each method's swept arms, if the study has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub select: Option<String>,
    /// Every run that is planned.
    pub runs: Vec<Entry>,
}

/// A planned run.
#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// Its folder's name.
    pub run: String,
    /// Its arm's name.
    pub arm: String,
    /// That name without the settings of any sweep.
    pub family: String,
    /// Pairs it with runs of other arms.
    pub seed: u64,
    /// See [`Config::settings`](super::config::Config::settings).
    pub settings: BTreeMap<String, String>,
}

/// A run's place in its study, and how its last attempt ended.
#[derive(Serialize, Deserialize)]
pub struct ArmFile {
    format: u32,
    /// See [`Entry::arm`].
    pub arm: String,
    /// See [`Entry::family`].
    pub family: String,
    /// What its last attempt ended on, if that failed.
    pub error: Option<String>,
    /// The flags with which it was last measured.
    pub measuring: Vec<String>,
    /// What that gave.
    pub measured: Vec<Variant>,
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let value: serde_json::Value = serde_json::from_slice(bytes)?;
    flatlab_shared::check_format(value["format"].as_u64().unwrap_or(0), FORMAT)?;
    Ok(serde_json::from_value(value)?)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    parse_if_present(path, parse).or_refuse(|| format!("cannot read {}", path.display()))
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    atomic::write(path, (serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

impl Manifest {
    /// In the latest format.
    pub fn new(baseline: Option<String>, run_up: Option<usize>, runs: Vec<Entry>) -> Self {
        Self { format: FORMAT, baseline, run_up, select: None, runs }
    }

    /// `None` if `folder` holds no study.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        read(&folder.join(MANIFEST))
    }

    /// Reads what [`write`](Self::write) writes.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse(bytes)
    }

    /// Replaces that of the study in `folder`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        write(&folder.join(MANIFEST), self)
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
    /// For a run that has neither failed nor been measured.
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

    /// `None` if no study planned the run in that folder.
    pub fn read(run: &Path) -> Result<Option<Self>> {
        read(&run.join(ARM))
    }

    /// Reads what [`write`](Self::write) writes.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse(bytes)
    }

    /// Replaces that in the run's folder.
    pub fn write(&self, run: &Path) -> Result<()> {
        write(&run.join(ARM), self)
    }

    /// Whether `run` was measured with these flags, and still has what that gave.
    pub fn is_measured(run: &Path, measuring: &[String]) -> bool {
        Self::read(run).ok().flatten().is_some_and(|file| {
            let saved = SavedMeasures::read(run).measurements;
            let mut saved: Vec<Variant> = saved.iter().map(|it| it.variant()).collect();
            // One on the true labels has to be taken again, if it reads them and the weights are there.
            let has_model = run.join(MODEL).exists();
            saved.iter_mut().for_each(|it| it.is_clean &= has_model && it.measure != "flips");
            file.measuring == measuring && file.measured.iter().all(|it| saved.contains(it))
        })
    }
}
