//! What a study stores besides its runs: `study.json`, and an `arm.json` in each run's folder.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::plan::{Plan, Planned};
use crate::atomic;
use crate::failure::{OrRefuse, refuse};
use crate::measuring::store::{self, Variant};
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
    pub runs: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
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
        let format = value["format"].as_u64().unwrap_or(0);
        ensure!(
            format <= u64::from(FORMAT),
            "it has format {format}, and this flatlab reads up to {FORMAT}\n  Use a newer flatlab."
        );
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
        // What this release cannot read, it must not overwrite.
        Self::read(&plan.out)?;
        let entry = |run: &Planned| {
            let mut settings = run.outline.config.settings()?;
            settings.retain(|key, _| key != "precision" || run.settings.contains_key(key));
            Ok(Entry { arm: run.arm.clone(), family: run.family.clone(), seed: run.seed, settings })
        };
        let runs = plan.runs.iter().map(entry).collect::<Result<_>>()?;
        write(
            &plan.out.join(MANIFEST),
            &Self { format: FORMAT, baseline: plan.flags.baseline.clone(), runs },
        )
    }
}

impl Entry {
    /// The name of its folder.
    pub fn folder(&self) -> Result<String> {
        super::names::folder(&self.arm, self.seed)
    }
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
            let saved: Vec<Variant> = store::saved(run).iter().map(|it| it.variant()).collect();
            file.measuring == measuring && file.measured.iter().all(|it| saved.contains(it))
        })
    }
}
