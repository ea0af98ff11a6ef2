//! A run's `measures/` folder: one file for each thing asked of each state of its model.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::Result;
use flatlab_shared::measure::Outcome;
use flatlab_shared::metrics::Scores;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::config::Config;
use super::layout::MEASURES;
use crate::atomic;
use crate::render::words::counted;

const FORMAT: u32 = 1;
/// Among a path's settings: the last name of the model at which it ends.
pub const END: &str = "to";
/// And the start of that model's digest.
pub const END_DIGEST: &str = "to_digest";

/// One of a data set's two parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// The images that a model learns from.
    Train,
    /// The images that are held out.
    Test,
}

impl Split {
    /// The name used in flags and files.
    pub fn name(self) -> &'static str {
        ["train", "test"][self as usize]
    }
}

/// All that an outcome depends on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The measure's name.
    pub measure: String,
    /// The images that its loss covers.
    pub split: Split,
    /// Only those that the measure reads.
    pub settings: Map<String, Value>,
    /// What is measured.
    #[serde(flatten)]
    pub subject: Digests,
    /// Present if the split is not the data set's own, but the one that the run made of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_trained: Option<AsTrained>,
}

/// How some training images, as a run met them, depart from those of the data set.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct AsTrained {
    /// How many of them have a label that label noise moved.
    pub wrong_labels: usize,
    /// Whether one is missing, because the run left it out.
    pub left_out: bool,
}

impl fmt::Display for AsTrained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wrong = format!("with {}", counted(self.wrong_labels, "wrong label"));
        let without = if self.left_out { ", and without the example that it left out" } else { "" };
        write!(f, "The training images are as the run trained on them: {wrong}{without}.")
    }
}

/// A model and its data, by their SHA-256.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    /// Of the weights and running statistics.
    pub model_digest: String,
    /// Of the images and labels.
    pub data_digest: String,
}

/// One measure of one model.
#[derive(Serialize, Deserialize)]
pub struct Measurement {
    format: u32,
    /// What was asked.
    #[serde(flatten)]
    pub request: Request,
    /// Whether the images came from the run's data set, with no training image that it never saw.
    pub own_data: bool,
    /// What it was computed on.
    pub device: String,
    /// The model's own scores on those images.
    pub scores: Scores,
    /// What the measure found.
    pub outcome: Outcome,
    /// See [`Variant::is_clean`]. Only the run's recipe tells.
    #[serde(skip)]
    is_clean: bool,
    /// Whether it is of a logged run, whose examples need not be images.
    #[serde(skip)]
    pub(crate) is_logged: bool,
}

/// How a measure was taken. Only figures with equal variants can stand in one column.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// See [`Request::measure`].
    pub measure: String,
    /// See [`Request::split`].
    pub split: Split,
    /// See [`Request::settings`].
    pub settings: Map<String, Value>,
    /// How many images it covers, with any that a run left out.
    pub examples: usize,
    /// Whether it is of the data set's own training split, though the run trained on an altered one.
    #[serde(skip)]
    pub is_clean: bool,
    #[serde(skip)]
    is_logged: bool,
}

impl Variant {
    /// Such as `500 train images`.
    pub fn images(&self) -> String {
        let clean = if self.is_clean { " with their true labels and none left out" } else { "" };
        let noun = if self.is_logged { "examples" } else { "images" };
        format!("{} {} {noun}{clean}", self.examples, self.split.name())
    }
}

impl Measurement {
    /// In the latest format.
    pub fn new(
        request: Request,
        own_data: bool,
        device: String,
        scores: Scores,
        outcome: Outcome,
    ) -> Self {
        let (is_clean, is_logged) = (false, false);
        Self { format: FORMAT, request, own_data, device, scores, outcome, is_clean, is_logged }
    }

    pub(super) fn of_logged_run(self) -> Self {
        Self { is_logged: true, ..self }
    }

    /// That which answers `request`, if the run in `folder` has it.
    pub fn find(folder: &Path, request: &Request) -> Option<Self> {
        let bytes = fs::read(path(folder, &request.measure, &json!(request))).ok()?;
        SavedMeasures::parse([bytes]).measurements.pop().filter(|it| it.request == *request)
    }

    /// Keeps it with the run in `folder`.
    pub fn save(&self, folder: &Path) -> Result<()> {
        write(folder, &self.request.measure, &json!(self.request), &json!(self))
    }

    /// How it was taken.
    pub fn variant(&self) -> Variant {
        let Request { measure, split, settings, as_trained, .. } = self.request.clone();
        let left_out = usize::from(as_trained.is_some_and(|it| it.left_out));
        let (examples, is_clean) = (self.scores.examples + left_out, self.is_clean);
        Variant { measure, split, settings, examples, is_clean, is_logged: self.is_logged }
    }
}

/// The measures saved with a run, of whichever state of its model.
pub struct SavedMeasures {
    /// In the order of their files' names.
    pub measurements: Vec<Measurement>,
    /// Whether a later flatlab has saved others, which this one cannot read.
    pub has_newer: bool,
    /// Whether any file is damaged.
    pub has_damaged: bool,
}

impl SavedMeasures {
    /// Those of the run in `folder`.
    pub fn read(folder: &Path) -> Self {
        let entries = fs::read_dir(folder.join(MEASURES)).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths.retain(|path| path.extension().is_some_and(|it| it == "json"));
        let mut saved = Self::parse(paths.iter().flat_map(fs::read));
        if Config::read(folder).ok().flatten().is_some_and(|it| it.recipe.alters_training_split()) {
            for Measurement { request, is_clean, .. } in &mut saved.measurements {
                *is_clean = request.split == Split::Train && request.as_trained.is_none();
            }
        }
        saved
    }

    /// Passes over `files` that are damaged, or hold a whole command's output.
    pub fn parse(files: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut saved = Self { measurements: Vec::new(), has_newer: false, has_damaged: false };
        for bytes in files {
            let file: Value = serde_json::from_slice(&bytes).unwrap_or_default();
            if file["format"].as_u64() > Some(FORMAT.into()) {
                saved.has_newer = true;
            } else if file.get("report").is_none() {
                match serde_json::from_value(file) {
                    Ok(measurement) => saved.measurements.push(measurement),
                    Err(_) => saved.has_damaged = true,
                }
            }
        }
        saved
    }
}

/// Keeps what a whole `command` printed, given these `inputs`, with the run in `folder`.
pub fn save_output(
    folder: &Path,
    command: &str,
    inputs: Value,
    subject: &Digests,
    device: &str,
    output: &Value,
) -> Result<()> {
    let key = json!({ "command": command, "inputs": inputs, "subject": subject });
    let file = json!({ "format": FORMAT, "request": key, "device": device, "report": output });
    write(folder, command, &key, &file)
}

fn path(folder: &Path, name: &str, key: &Value) -> PathBuf {
    let hash = hex::encode(&Sha256::digest(key.to_string())[..6]);
    folder.join(MEASURES).join(format!("{name}-{hash}.json"))
}

fn write(folder: &Path, name: &str, key: &Value, content: &Value) -> Result<()> {
    fs::create_dir_all(folder.join(MEASURES))?;
    atomic::write(&path(folder, name, key), format!("{content}\n").as_bytes())
}
