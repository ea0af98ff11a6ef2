//! A run's `measures/` folder: one file for each thing asked of each state of its model.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_shared::measure::{Measure, Outcome, Settings};
use flatlab_shared::metrics::Scores;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::Split;
use crate::data::Dataset;
use crate::device::Compute;
use crate::run::Source;
use crate::{atomic, console, weights};

const FOLDER: &str = "measures";
const FORMAT: u32 = 1;

/// All that an outcome depends on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub measure: String,
    pub split: Split,
    /// Only those that the measure reads.
    pub settings: Map<String, Value>,
    #[serde(flatten)]
    pub subject: Digests,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    pub model_digest: String,
    pub data_digest: String,
}

#[derive(Serialize, Deserialize)]
pub struct Taken {
    format: u32,
    #[serde(flatten)]
    pub request: Request,
    /// Whether the images came from the run's data set, with no training image that it never saw.
    pub own_data: bool,
    pub device: String,
    pub scores: Scores,
    pub outcome: Outcome,
}

/// How a measure was taken. Only figures with equal variants can stand in one column.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub measure: String,
    pub split: Split,
    pub settings: Map<String, Value>,
    pub examples: usize,
}

impl Taken {
    pub fn variant(&self) -> Variant {
        let Request { measure, split, settings, .. } = self.request.clone();
        Variant { measure, split, settings, examples: self.scores.examples }
    }
}

pub struct Store {
    /// Absent for a bare weights file.
    folder: Option<PathBuf>,
    digests: Digests,
    own_data: bool,
    device: String,
}

impl Store {
    pub(super) fn new(source: &Source, dataset: &Dataset, compute: &Compute) -> Self {
        Self {
            folder: source.run.as_ref().map(|(path, _)| path.join(FOLDER)),
            digests: Digests {
                model_digest: weights::digest(&source.model),
                data_digest: dataset.digest(),
            },
            own_data: source
                .trained_on(dataset)
                .is_some_and(|it| it >= dataset.train.labels().len()),
            device: compute.listing.to_string(),
        }
    }

    pub fn destination(&self) -> String {
        match &self.folder {
            Some(folder) => format!("results go to {}", folder.display()),
            None => "results are only printed, and --json prints all of them".into(),
        }
    }

    pub(super) fn request(
        &self,
        split: Split,
        measure: Measure,
        settings: &Settings,
    ) -> Result<Request> {
        let mut settings: Map<String, Value> = serde_json::from_value(json!(settings))?;
        settings.retain(|name, _| measure.settings().contains(&name.as_str()));
        Ok(Request {
            measure: measure.name().into(),
            split,
            settings,
            subject: self.digests.clone(),
        })
    }

    fn path(&self, name: &str, key: &Value) -> Option<PathBuf> {
        let hash = hex::encode(&Sha256::digest(key.to_string())[..6]);
        Some(self.folder.as_ref()?.join(format!("{name}-{hash}.json")))
    }

    pub(super) fn find(&self, request: &Request) -> Option<Taken> {
        taken_in(read(&self.path(&request.measure, &json!(request))?)?)
            .filter(|taken| taken.request == *request)
    }

    pub(super) fn keep(&self, request: Request, scores: Scores, outcome: Outcome) -> Taken {
        let (own_data, device) = (self.own_data, self.device.clone());
        let taken = Taken { format: FORMAT, request, own_data, device, scores, outcome };
        self.write(&taken.request.measure, &json!(taken.request), &json!(taken));
        taken
    }

    /// Keeps what a whole `command` printed, given these `inputs`.
    pub fn keep_report(&self, command: &str, inputs: Value, report: &Value) {
        let key = json!({ "command": command, "inputs": inputs, "subject": self.digests });
        let file =
            json!({ "format": FORMAT, "request": key, "device": self.device, "report": report });
        self.write(command, &key, &file);
    }

    /// A failure is only a warning, so that the result is still printed.
    fn write(&self, name: &str, key: &Value, content: &Value) {
        let Some((folder, path)) = self.folder.as_ref().zip(self.path(name, key)) else { return };
        let written = fs::create_dir_all(folder).map_err(Into::into);
        if let Err(cause) =
            written.and_then(|()| atomic::write(&path, format!("{content}\n").as_bytes()))
        {
            console::note(format!(
                "warning: {name} is not saved in {}: {cause:#}",
                folder.display()
            ));
        }
    }
}

fn read(path: &Path) -> Option<Value> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// `None` for a file that is damaged, from a later format, or a whole command's report.
fn taken_in(file: Value) -> Option<Taken> {
    serde_json::from_value::<Taken>(file).ok().filter(|it| it.format <= FORMAT)
}

/// The measures saved with a run, of whichever state of its model.
pub struct Saved {
    pub taken: Vec<Taken>,
    /// Whether a later flatlab has saved others, which this one cannot read.
    pub has_newer: bool,
}

pub fn saved(folder: &Path) -> Saved {
    let files: Vec<Value> = files(folder).iter().filter_map(|path| read(path)).collect();
    let has_newer = files.iter().any(|it| it["format"].as_u64() > Some(FORMAT.into()));
    Saved { taken: files.into_iter().filter_map(taken_in).collect(), has_newer }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.join(FOLDER)).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths.retain(|path| path.extension().is_some_and(|it| it == "json"));
    paths
}
