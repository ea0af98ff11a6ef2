//! A run's `evaluations/` folder: its scores on other data, with a file for each name that they were given.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use flatlab_shared::metrics::Scores;
use serde::{Deserialize, Serialize};

use super::layout::EVALUATIONS;
use super::measures::Digests;
use crate::atomic;
use crate::refusal::refuse;

const FORMAT: u32 = 1;
const MAX_NAME: usize = 64;
/// With these, a score would pass for one of the run's own.
const TAKEN: [&str; 5] = ["test", "train", "validation", "final_train", "clean_final_train"];

/// One model's scores on some data.
#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    format: u32,
    /// What its metrics' names begin with.
    pub name: String,
    /// The images in words, with no more of a path than its last name.
    pub data: String,
    /// What was scored, and on what.
    #[serde(flatten)]
    pub subject: Digests,
    /// What that gave.
    pub scores: Scores,
}

impl Evaluation {
    /// In the latest format.
    pub fn new(name: &str, data: String, subject: Digests, scores: Scores) -> Self {
        Self { format: FORMAT, name: name.into(), data, subject, scores }
    }

    /// Refuses a `name` that cannot begin a metric's.
    pub fn check_name(name: &str) -> Result<()> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
        if name.len() > MAX_NAME
            || !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(is_plain)
        {
            refuse!(
                "--as cannot be {name:?}: a name starts with a letter or a digit, and has up to {MAX_NAME} of those, `_`, `-` and `.`"
            );
        }
        if TAKEN.contains(&name.to_lowercase().replace(['-', '.'], "_").as_str()) {
            refuse!("--as cannot be `{name}`, since a run has its own `{name}_accuracy`");
        }
        Ok(())
    }

    /// Keeps it with the run in `folder`, in place of any of its name.
    pub fn save(&self, folder: &Path) -> Result<()> {
        Self::check_name(&self.name)?;
        let folder = folder.join(EVALUATIONS);
        fs::create_dir_all(&folder)?;
        let file = folder.join(format!("scores-{}.json", self.name.to_lowercase()));
        atomic::write(&file, (serde_json::to_string(self)? + "\n").as_bytes())
    }

    /// Those of the run in `folder`, in the order of their names. `None` stands for one that is
    /// damaged, or in a newer format.
    pub(crate) fn read_all(folder: &Path) -> Vec<Option<Self>> {
        let entries = fs::read_dir(folder.join(EVALUATIONS)).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|it| it == "json"));
        paths.sort();
        let read = |path: &PathBuf| {
            let stored: Self = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
            (stored.format == FORMAT && Self::check_name(&stored.name).is_ok()).then_some(stored)
        };
        paths.iter().map(read).collect()
    }

    /// Its three metrics, by name.
    pub(crate) fn figures(&self) -> [(String, f64); 3] {
        let Scores { accuracy, nll, ece, .. } = self.scores;
        [("accuracy", accuracy), ("nll", nll), ("ece", ece)]
            .map(|(score, value)| (format!("{}_{score}", self.name), value))
    }
}
